import json
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from label_files import picture
from PIL import Image, ImageDraw
from support import DEMO_PHOTO, cli

import boxwright
from boxwright import BoxwrightError, Dataset
from boxwright.core.boxes import iou
from boxwright.core.images import read_pixels
from boxwright.core.model_folder import EMBEDDED_MODELS
from boxwright.core.specs import EdgeBoxesSpec
from boxwright.proposals.edge_boxes.groups import find_groups
from boxwright.proposals.edge_boxes.scoring import score_and_refine, scratch_for
from boxwright.proposals.edge_boxes.search import search, suppress
from boxwright.proposals.stored import StoredProposer

METHODS = ["edgeboxes", "deepbox", "fast-deepbox"]


@pytest.fixture(scope="module")
def edge_boxes():
    return boxwright.load_proposer("edgeboxes")


@pytest.fixture(scope="module")
def edge_map(edge_boxes):
    return edge_boxes.edges(read_pixels(DEMO_PHOTO), 1)


def plain_score(groups, edges, box):
    """The paper's score, with no integral image, run list or early exit."""
    x1, y1, x2, y2 = box
    table, links = groups.table, groups.links[1:]
    inside = (table["x"] >= x1) & (table["x"] <= x2) & (table["y"] >= y1) & (table["y"] <= y2)
    labels = np.where(groups.row_marks % 2, groups.runs[groups.row_marks // 2], 0)
    ties = np.zeros(len(table))
    for side in (labels[[y1, y2], x1 : x2 + 1], labels[y1 : y2 + 1, [x1, x2]]):
        ties[side] = 1
    while True:
        before, offered = ties.copy(), ties[links["from"]] * links["affinity"]
        np.maximum.at(ties, links["to"], offered * (offered >= 0.05) * inside[links["to"]])
        if (ties == before).all():
            break
    w, h = (x2 - x1) // 2, (y2 - y1) // 2
    middle = edges[y1 + h // 2 :, x1 + w // 2 :][: h + 1, : w + 1].sum()
    return max(0, ((table["mass"] * inside * (1 - ties)).sum() - middle) / (w + h) ** 1.5)


def test_scores_equal_a_plain_computation(edge_map):
    groups, rng = find_groups(*edge_map, EdgeBoxesSpec()), np.random.default_rng(0)
    corners = rng.integers(0, (200, 130), (300, 2))
    boxes = np.hstack([corners, corners + rng.integers(20, (250, 170), (300, 2))]).astype(np.int32)
    scores = np.empty(len(boxes), np.float32)
    score_and_refine(groups, scratch_for(groups, 1.5), boxes, scores, 0.0, 0.0)
    wanted = [plain_score(groups, edge_map[0], box) for box in boxes]
    assert np.count_nonzero(wanted) > 100
    np.testing.assert_allclose(scores, wanted, atol=2e-4)


def test_threads_do_not_change_the_boxes(edge_map):
    one, three = (search(*edge_map, EdgeBoxesSpec(), 500, threads) for threads in (1, 3))
    np.testing.assert_array_equal(one[0], three[0])


@given(st.integers(0, 2**31), st.floats(0.1, 0.9))
def test_suppression_is_greedy(seed, beta):
    corners = np.random.default_rng(seed).uniform(0, 30, (40, 4)).astype(np.float32)
    boxes = np.hstack([corners[:, :2], corners[:, :2] + corners[:, 2:] + 5])
    overlap, wanted = iou(boxes, boxes), []
    for index in range(40):
        if (overlap[index, wanted] <= beta).all():
            wanted.append(index)
    assert suppress(boxes, beta, 1.0, 40).tolist() == wanted


@pytest.mark.parametrize("zoom", [1, 8])
def test_a_closed_contour_is_found_at_any_scale(edge_boxes, zoom):
    image, truth = (
        Image.new("RGB", (400 * zoom, 300 * zoom), "grey"),
        np.array([[90.0, 60, 250, 200]]),
    )
    ImageDraw.Draw(image).ellipse((truth[0] * zoom).tolist(), "yellow")
    assert iou(edge_boxes(image, top=3).boxes, truth * zoom).max() > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_blank_and_tiny_pictures_give_no_boxes(method):
    proposer = boxwright.load_proposer(method)
    for shape, level in (
        ((375, 500), 0),
        ((375, 500), 255),
        ((99, 64), 128),
        ((1, 1), 9),
        ((3, 5000), 9),
    ):
        assert proposer(np.full((*shape, 3), level, np.uint8)).boxes.shape == (0, 4)


def test_deepbox_ranks_edge_boxes_better(shared, edge_boxes, tmp_path):
    data = Dataset.open(shared / "voc100/labels/coco_format_v2")
    data, pool = data.having(data.samples[:24]), StoredProposer(edge_boxes, tmp_path)
    base = boxwright.evaluate_proposals(pool, data)
    assert base.recall["0.7"]["1000"] > 0.7
    for method in METHODS[1:]:
        ranker = boxwright.load_proposer(method, proposals=pool)
        assert boxwright.evaluate_proposals(ranker, data).auc["0.7"] > base.auc["0.7"] + 0.04
    found, given = ranker(data[0].file, top=50), pool(data[0].file, top=4000)
    assert len(found) == 50 and (np.diff(found.scores) <= 0).all()
    assert (iou(found.boxes, given.boxes).max(axis=1) > 0.999).all()


def test_propose_command(tmp_path):
    done = cli("propose", DEMO_PHOTO, "--top", 7, "--json", "-", "--draw", tmp_path)
    assert [d["label"] for d in json.loads(done.stdout)["detections"]] == ["object"] * 7
    assert (tmp_path / "cat.jpg").is_file()
    done = cli("propose", DEMO_PHOTO, "--method", "edgeboxes", "--beta", 0.3, "--json", "-")
    boxes = np.array([d["box"] for d in json.loads(done.stdout)["detections"]])
    assert 0.2 < np.triu(iou(boxes, boxes), 1).max() <= 0.301
    for wrong in (
        ["--set", "betta=1"],
        ["--alpha", 7],
        ["--method", "rpn"],
        ["--model", "ssd-voc"],
    ):
        done = cli("propose", DEMO_PHOTO, *wrong)
        assert done.returncode == 2 and done.stderr.count("\n") == 1, done.stderr


def test_embedded_weights_stay_small():
    assert sum(path.stat().st_size for path in EMBEDDED_MODELS.rglob("*")) < 25e6


def test_real_matlab_files(shared):
    folder = shared / "formats/proposals_mat"
    cells = scipy.io.loadmat(folder / "deepbox/demo_boxes.mat")["boxes"].ravel()
    proposer = boxwright.load_proposer(folder / "deepbox/demo_boxes.mat")
    for number, cell in enumerate(cells):
        found = proposer(folder / f"deepbox/im{number}.jpg", top=10_000)
        np.testing.assert_array_equal(found.boxes, cell - [1, 1, 0, 0])
    rows = scipy.io.loadmat(folder / "fast_rcnn/000004_boxes.mat")["boxes"]
    for source in ("fast_rcnn", "fast_rcnn/000004_boxes.mat"):
        found = boxwright.load_proposer(folder / source)(
            folder / "fast_rcnn/000004.jpg", top=10_000
        )
        np.testing.assert_array_equal(found.boxes, np.add(rows, [0, 0, 1, 1]))


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_selective_search_files_put_y_first_and_count_from_one(version, tmp_path):
    for name in "ab":
        picture(tmp_path / f"{name}.jpg", (100, 100))
    boxes, path = (
        [np.array([[1.0, 11, 20, 40], [5, 6, 7, 8]]), np.zeros((0, 4))],
        tmp_path / "ss.mat",
    )
    if version == "7":
        cells = np.empty(2, object)
        cells[:] = boxes
        scipy.io.savemat(path, {"boxes": cells, "images": np.array(["b", "a"], object)})
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            file["boxes"] = [
                [file.create_dataset(f"#refs#/{n}", data=b.T).ref] for n, b in enumerate(boxes)
            ]
            names = [file.create_dataset(f"#refs#/{n}", data=[[ord(n)]], dtype="u2") for n in "ba"]
            for name in names:
                name.attrs["MATLAB_class"] = np.bytes_("char")
            file["images"] = [[name.ref] for name in names]
    proposer = boxwright.load_proposer(path)
    assert proposer(tmp_path / "b.jpg").boxes.tolist() == [[10, 0, 40, 20], [5, 4, 8, 7]]
    assert len(proposer(tmp_path / "a.jpg")) == 0
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(BoxwrightError, match="not a MATLAB file"):
        boxwright.load_proposer(path)


def test_the_cascade_trains_and_keeps_its_proposer(shapes, unseen, tmp_path):
    (tmp_path / "spec.toml").write_text('base = "fast-deepbox"\nstage_one = 0.5\nproposals = 300')
    pool = boxwright.load_proposer("edgeboxes", min_box_area=300)
    options = {"model": tmp_path / "spec.toml", "proposals": pool, "size": 96}
    ranker = boxwright.train(shapes, tmp_path / "ranker", epochs=12, **options)
    assert boxwright.evaluate_proposals(ranker, unseen).recall["0.5"]["10"] > 0.9

    options = {"model": "fast-rcnn", "proposals": tmp_path / "ranker", "size": 96}
    before = boxwright.train(shapes, tmp_path / "cascade", epochs=20, **options)(unseen / "000.png")
    shutil.rmtree(tmp_path / "ranker")
    after = boxwright.load(tmp_path / "cascade")(unseen / "000.png")
    assert set(after.labels) == {"disc", "square"}
    np.testing.assert_allclose(after.boxes, before.boxes, atol=0.01)
    assert not (tmp_path / "cascade/checkpoint/scratch").exists()
