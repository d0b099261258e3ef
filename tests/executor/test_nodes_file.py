import pytest

from moorage_core.errors import InvalidInput
from moorage_executor.nodes_file import read_nodes_file

CLEAN = "sn,cpu_milli,memory_mib,gpu,model\nsmall,32000,1024,0,\nbig,96000,2048,8,V100M32\n"
SAVED_AS = {
    "clean": CLEAN,
    "by Excel": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;;;\r\n",
    "with exponents": CLEAN.replace("96000", "9.6e+04"),
    "with tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n\n"),
    "under a title": "Our nodes\n\n" + CLEAN.replace("sn,cpu_milli", "SN,CPU Milli"),
    "by pandas": ",gpu,model,sn,cpu_milli,memory_mib\n0,0.0,,small,32000,1024\n1,8.0,V100M32,big,96000,2048",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_the_same_nodes_however_the_file_was_saved(tmp_path, text):
    (tmp_path / "nodes.csv").write_bytes(text.encode())
    assert read_nodes_file(tmp_path / "nodes.csv") == [
        ("small", {"cpu": 32000, "memory": 1 << 30, "gpu": 0}, ""),
        ("big", {"cpu": 96000, "memory": 2 << 30, "gpu": 8000}, "v100m32"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("96000", "96.000"), "line 3: cpu_milli is '96.000'"),
        (CLEAN.replace("96000", "96,000"), "line 3: more values than columns"),
        (CLEAN.replace(",8,", ",80,"), "line 3, gpu: a node cannot have 80 GPUs"),
        (CLEAN.replace("big", "small"), "line 3: 'small' is listed twice"),
        (CLEAN.replace("1024,0,", "1024"), "line 2: gpu is ''"),
        (CLEAN.replace("memory_mib", "memory"), "Start the file with sn,cpu_milli,memory_mib,gpu,model"),
        (CLEAN + "Total,128000,3072,8,", "line 4: 'Total' looks like a row of sums"),
        (CLEAN.splitlines()[0], "lists 0 nodes"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, words):
    (tmp_path / "nodes.csv").write_text(text)
    with pytest.raises(InvalidInput, match=words):
        read_nodes_file(tmp_path / "nodes.csv")


def test_a_simulated_executor_offers_the_listed_nodes(new_executor, tmp_path):
    (tmp_path / "nodes.csv").write_text(CLEAN)
    hello = new_executor(
        "simulated", "--nodes-file", str(tmp_path / "nodes.csv"), "--label", "site=a"
    ).start()
    assert [(node.name, node.labels) for node in hello.nodes] == [
        ("small", {"site": "a"}),
        ("big", {"site": "a", "gpu-model": "v100m32"}),
    ]
