from apcp.store.schema import SQL


def example_queries():
    """Each statement in sql/examples, without its comments, by its file's name and its number there."""
    queries = {}
    for path in sorted((SQL / "examples").glob("*.sql")):
        code = "\n".join(line.partition("--")[0] for line in path.read_text("utf-8").splitlines())
        queries |= {f"{path.stem} {number}": text.strip() for number, text in enumerate(code.split(";")[:-1], 1)}
    return queries
