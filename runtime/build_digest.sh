#!/bin/sh
# Prints the definition of fuseplan_build(): a digest of the object files in the arguments.
set -eu
digest=$(cat "$@" | sha256sum)
echo '#include <string_view>'
echo "namespace fuseplan { std::string_view fuseplan_build() { return \"${digest%% *}\"; } }"
