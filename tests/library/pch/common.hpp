#include "tests/library/library.hpp"
