"""Markdown tables that also read well in a terminal."""


def markdown_table(head: list[str], rows: list[list[str]], text_columns: int) -> str:
    """The first `text_columns` are aligned to the left, and the rest, which hold numbers, to the right."""
    widths = [max(3, *map(len, column)) for column in zip(head, *rows, strict=True)]
    rule = ["-" * (width - 1) + ("-" if at < text_columns else ":") for at, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            cell.ljust(widths[at]) if at < text_columns else cell.rjust(widths[at]) for at, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [head, rule, *rows]))
