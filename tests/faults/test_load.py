"""A moment of the load of `python -m benchmarks.load`."""

from benchmarks import load


def test_clients_who_do_everything_at_once_meet_no_error(set_up, tmp_path):
    def each_once(draw):
        return draw.sample(list(load.MIX), len(load.MIX))

    with set_up(tmp_path) as location:
        result = load.run(location, tmp_path, each_once, clients=6)

    assert not result.errors
    assert [len(times) for times in result.seconds.values()] == [6] * len(load.MIX)
