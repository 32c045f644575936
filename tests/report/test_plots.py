from itertools import combinations

import networkx as nx
import pytest

from mba_spark.report.plots.network import network
from mba_spark.report.plots.similarity import dendrogram
from mba_spark.report.results import Results


def with_rules(rules):
    rows = [
        {"antecedent": list(left), "consequent": [right], "confidence": confidence, "lift": 2}
        for left, right, confidence in rules
    ]
    return Results(
        {"tables": {"rules": rows}, "names": {}, "settings": {}, "pickable": [], "plotted": []}, {}
    )


@pytest.mark.parametrize(
    "graph", [nx.complete_graph(30), nx.path_graph(30), nx.star_graph(20), nx.balanced_tree(4, 3)], ids=str
)
def test_the_network_is_no_hairball(graph):
    plot = network(with_rules(([str(start)], str(end), 0.5) for start, end in graph.edges))
    places = list(zip(plot.traces[0]["x"], plot.traces[0]["y"], strict=True))
    assert all(0 < x < plot.least_width and 0 < y < plot.layout["height"] for x, y in places)
    assert all(abs(x - u) > 120 or abs(y - v) > 60 for (x, y), (u, v) in combinations(places, 2))


def test_a_rule_that_only_adds_a_passenger_is_not_lean():
    results = with_rules([("a", "z", 0.5), ("ab", "z", 0.52), ("ac", "z", 0.9), ("acd", "z", 0.9)])
    assert list(results.lean_rules) == [0, 2]


def test_a_dendrogram_of_some_items_joins_just_those(run, selection):
    plot = dendrogram(Results(selection | {"plotted": ["101", "102", "201"]}, run.manifest))
    assert sorted(plot.layout["yaxis"]["ticktext"]) == ["Coffee", "Tea (201)", "Toast"]
    merges = {tuple(row.items): row.height for row in run.table("cluster_merges").itertuples()}
    assert len(plot.traces) == 2
    assert plot.traces[0]["x"][1] == merges["101", "102"]
