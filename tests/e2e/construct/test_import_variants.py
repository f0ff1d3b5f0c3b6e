"""Partitions as other versions and tools of GraphStorm and DGL leave them."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
import torch
from program import ROOT, assert_rejected, attempt, squall
from stored import StoredGraph

SAMPLES = ROOT / "tests" / "samples" / "dgl"
NO_CLASS = -(2**31)


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(SAMPLES / "shop", tmp_path / "shop") / "shop.json"


@pytest.fixture
def ring(tmp_path):
    return shutil.copytree(SAMPLES / "ring", tmp_path / "ring") / "ring.json"


def try_import(file):
    return attempt("import", part_config=file, output_dir=file.parent.parent / "out")


def imported(file):
    result = try_import(file)
    assert result.returncode == 0, result.stderr
    return StoredGraph(file.parent.parent / "out" / file.name)


def roles(graph):
    types = graph.manifest["node_types"] + graph.manifest["relations"]
    return {(of["name"], one["name"]): one["role"] for of in types for one in of["columns"]}


def save_tensors(file, arrays):
    """As DGL's function of that name does."""
    data = struct.pack("<3Q", 0xDD5A9FBE3FA2443F, len(arrays), len(arrays))
    for name, values in arrays.items():
        kind = "iuf".index(values.dtype.kind), 8 * values.itemsize, 1
        data += struct.pack("<Q", len(name)) + name.encode()
        data += struct.pack("<2Q3i2BH", 0xDD5E40F096B4A13F, 0, 1, 0, values.ndim, *kind)
        data += struct.pack(f"<{values.ndim + 1}q", *values.shape, values.nbytes) + values.tobytes()
    file.write_bytes(data)


def give_nodes(ring, **arrays):
    order = torch.load(ring.parent / "node_mapping.pt").numpy()
    for part, rows in enumerate((order[:4], order[4:])):
        named = {f"_N/{name}": values[rows] for name, values in arrays.items()}
        save_tensors(ring.parent / f"part{part}" / "node_feat.dgl", named)


@pytest.mark.parametrize("also", ["raw_id_mappings", "data_transform_new.json"])
def test_graphstorms_partitions_need_their_node_mapping(also, store):
    (store.parent / "node_mapping.pt").unlink()
    (store.parent / also).rename(store.parent.parent / also)
    assert_rejected(try_import(store), "node_mapping.pt")


@pytest.mark.parametrize(
    "place",
    [
        "raw_id_mappings/{}/parquet/part-00000-c000.snappy.parquet",
        "node_id_mappings/{}/parquet/part-00000-c000.snappy.parquet",
        "{}_id_remap.parquet",
    ],
)
def test_raw_ids_wherever_graphstorm_put_them(place, store):
    expected = imported(store).content()
    old = (store.parent / "raw_id_mappings").rename(store.parent.parent / "ids")
    for name in ("user", "item"):
        file = store.parent / place.format(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        (old / name / "part-00000.parquet").rename(file)
        (file.parent / "_SUCCESS").touch()
    assert imported(store).content() == expected


def test_gsprocessings_description_gives_the_roles(store):
    expected = imported(store)
    buys = {
        "source": {"type": "user"},
        "relation": {"type": "buys"},
        "dest": {"type": "item"},
        "features": [{"column": "not", "transformation": {"name": "edge_dst_hard_negative"}}],
        "labels": [
            {"column": "stars", "type": "regression", "mask_field_names": ["fit", "tune", "check"]}
        ],
    }
    users = {"type": "user", "features": [{"column": "plan", "name": "kind"}]}
    description = {"version": "gsprocessing-runtime-v1.0", "graph": {"nodes": [users]}}
    description["graph"]["edges"] = [buys]
    (store.parent / "data_transform_new.json").write_text(json.dumps(description))
    graph = imported(store)
    assert roles(graph) == roles(expected) | {("user", "kind"): "feature"}
    assert graph.content() == expected.content()


@pytest.mark.parametrize(
    ("dtype", "marker"), [(np.int32, NO_CLASS), (np.int64, -(2**63)), (np.int64, -1)]
)
def test_a_marker_means_that_the_class_is_missing(dtype, marker, ring):
    labels = np.array([0, 1, 2] * 3 + [marker] * 3, dtype)
    give_nodes(ring, labels=labels, train_mask=(labels >= 0).astype(np.uint8))
    graph = imported(ring)
    assert roles(graph)["_N", "labels"] == "class_label"
    assert graph.columns["_N"]["labels"].ravel().tolist() == [0, 1, 2] * 3 + [NO_CLASS] * 3


def test_a_negative_label_in_a_split_is_kept(ring):
    give_nodes(ring, labels=np.arange(12) % 3 - 1, train_mask=np.ones(12, np.uint8))
    graph = imported(ring)
    assert graph.columns["_N"]["labels"].ravel().tolist() == [-1, 0, 1] * 4
    assert graph.manifest["node_types"][0]["columns"][0]["classes"] == [-1, 1]


def test_features_that_were_moved_for_wholegraph_are_found_or_missed(ring):
    expected = imported(ring).content()
    for file in ring.parent.glob("part*/node_feat.dgl"):
        shutil.copy(file, f"{file}.bak")
    give_nodes(ring, labels=np.arange(12))
    (ring.parent / "wholegraph").mkdir()
    (ring.parent / "wholegraph" / "metadata.json").write_text('{"_N/feat": {"shape": [12, 2]}}')
    assert imported(ring).content() == expected
    for file in ring.parent.glob("part*/*.bak"):
        file.unlink()
    assert_rejected(try_import(ring), "WholeGraph", "_N/feat")


def test_dgl_before_version_1_is_named(ring):
    ring.write_text(ring.read_text().replace("_N:_E:_N", "_E"))
    assert_rejected(try_import(ring), "before 1.0")


def test_a_torch_file_without_checksums_is_read_and_so_is_an_older_one(ring):
    expected, file = imported(ring).content(), ring.parent / "node_mapping.pt"
    mapping = torch.load(file)
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(mapping, file)
    finally:
        torch.serialization.set_crc32_options(True)
    assert imported(ring).content() == expected
    torch.save(mapping, file, _use_new_zipfile_serialization=False)
    assert imported(ring).content() == expected


def test_our_tensors_are_aligned_as_pytorchs_are(node_job, tmp_path):
    flags = {"max_steps": 1, "num_epochs": 1, "preserve_input": True}
    squall("train", **node_job | flags, save_embed_path=tmp_path)
    files = list(tmp_path.rglob("embed*.pt"))
    assert files
    for file in files:
        with zipfile.ZipFile(file) as archive:
            start = archive.getinfo("archive/data/0").header_offset
        assert (
            start + 30 + sum(struct.unpack_from("<2H", file.read_bytes(), start + 26))
        ) % 64 == 0
        assert torch.equal(torch.load(file, mmap=True), torch.load(file))


def test_gsprocessing_has_a_table_of_ids_for_every_type(store):
    user = store.parent / "raw_id_mappings" / "user"
    (user / "parquet").mkdir()
    (user / "part-00000.parquet").rename(user / "parquet" / "part-00000.parquet")
    shutil.rmtree(user.parent / "item")
    assert_rejected(try_import(store), "raw_id_mappings/item", "missing")
