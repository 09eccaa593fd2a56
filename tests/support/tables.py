"""Small tables as text."""


def table(rows: int, note: str = "note") -> str:
    return "id,amount,note\n" + "".join(f"{n},{n % 7},{note}\n" for n in range(rows))
