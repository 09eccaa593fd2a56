import threading
import weakref

import pytest

import ground
from ground.storage.embedded import pool
from ground.tables.threads import has_thread_pool, in_parallel, map_ahead, thread_count, thread_pool


def test_nested_work_keeps_its_order_and_adds_no_threads():
    threads = set()

    def inner(number):
        threads.add(threading.get_ident())
        return number * 2

    results = in_parallel(lambda start: in_parallel(inner, range(start, start + 50)), [0, 50, 100])

    assert [number for some in results for number in some] == list(range(0, 300, 2))
    assert len(threads - {threading.get_ident()}) <= thread_count()


def test_reading_ahead_shares_the_threads_of_the_job_that_it_is_part_of():
    def whose(_):
        return threading.get_ident()

    with thread_pool() as pool:
        threads = {*map_ahead(whose, range(50)), *pool.map(whose, range(50))}

    assert len(threads) <= thread_count()
    assert not has_thread_pool()


def test_nested_work_is_let_go_while_the_outer_work_goes_on():
    class Work:
        def __call__(self, number):
            return number

    def outer(_):
        work = Work()
        gone = weakref.ref(work)
        in_parallel(work, range(3))
        del work
        return gone() is None

    assert all(in_parallel(outer, range(20)))


def test_an_error_in_nested_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda _: in_parallel(lambda number: 1 / number, [2, 1, 0]), [0, 1])


def test_worker_processes_catalog_what_one_process_does(lake, tmp_path, monkeypatch):
    for number in range(60):
        rows = "".join(f"{row},{row * number}\n" for row in range(number + 2))
        (lake / f"t{number}.csv").write_text(f"id,value\n{rows}")
    (lake / "broken.parquet").write_text("PAR1 and nothing more")

    def crawl(home):
        with ground.connect(tmp_path / home) as catalog:
            report = catalog.crawl(lake)
            return report, [catalog.dataset(name).columns for name in report.added]

    report, columns = crawl("pooled")
    monkeypatch.setattr(pool, "POOL_TASKS", 1000)

    assert (len(report.added), len(report.failed)) == (60, 1)
    assert crawl("alone") == (report, columns)
