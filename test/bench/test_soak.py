import json
from types import SimpleNamespace

import pytest
from support import onecanvas

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")

from onecanvas_ros.bench.soak import Ledger, growth
from onecanvas_ros.core.errors import Code

pytestmark = pytest.mark.ros


@pytest.mark.slow
def test_the_soak_counts_what_the_node_itself_counts():
    process = onecanvas("bench", "soak", "--seconds", 4, "--model", "demo", "--json")
    out, err = process.communicate(timeout=180)

    assert process.returncode == 0, err
    results = json.loads(out)
    sent = results["sent"]
    failed = {**results["refused"], "CANCELED": results["canceled"]}
    assert set(sent) == {"all", "service", "burst", "goal", "cancel", "other_origin"}
    assert (results["lost"], results["bag_loops"]) == (0, 1)
    assert sent["all"] == results["answered"] + sum(failed.values())
    assert results["counted_by_node"] == {
        "time_rewinds": 1,
        "under_way": 0,
        "answered": results["answered"],
        **{f"failed_{name.lower()}": count for name, count in failed.items() if count},
    }


def test_silence_and_a_made_up_result_count_as_lost():
    def exchange(polls, query_id, code=Code.NONE):
        yield from [None] * polls
        return SimpleNamespace(id=query_id, error_code=code)

    ledger = Ledger(patience_s=5)
    ledger.add("service", "a", exchange(2, "a"), 0)
    ledger.add("service", "b", exchange(0, "b", Code.BUSY), 0)
    ledger.add("service", "c", exchange(99, "c"), 0)
    ledger.add("goal", "d", exchange(1, "d", Code.CANCELED), 0)
    ledger.add("goal", "e", exchange(1, ""), 0)
    for now_s in range(7):
        ledger.poll(now_s)

    report = ledger.report()
    assert report.pop("latency_s")["all"]["p100"] == 2
    assert report == {
        "sent": {"all": 5, "service": 3, "goal": 2},
        "answered": 1,
        "canceled": 1,
        "refused": {"BUSY": 1},
        "lost": 2,
    }


def test_growth_ignores_the_warm_up_and_what_each_lap_gives_back():
    laps = [[(base + filled, 9, 20) for filled in (0, 40, 80)] for base in (0, 500, 502, 504)]

    resident_mb = growth(laps, lap_s=60)["resident_mb"]

    assert (resident_mb["early"], resident_mb["late"]) == (540, 544)
    assert resident_mb["slope_per_hour"] == pytest.approx(120)
