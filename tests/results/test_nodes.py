import numpy as np

from q2_lgtm.results.network.nodes import NodeNumbering


def test_nodes_have_the_numbers_that_stored_networks_hold():
    numbering, nodes = NodeNumbering(n_features=2), np.arange(8)
    assert [numbering.of_feature(1), numbering.of_feature(1, lag=1)] == [1, 3]
    assert numbering.of_variable(np.arange(4)).tolist() == [4, 5, 6, 7]
    assert numbering.is_feature(nodes).tolist() == [True] * 4 + [False] * 4
    assert numbering.lag(nodes).tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
    rows = numbering.to_rows(nodes)
    assert rows.tolist() == [0, 1, 0, 1, 2, 3, 4, 5]
    assert numbering.of_rows(rows, numbering.lag(nodes)).tolist() == nodes.tolist()
