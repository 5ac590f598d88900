import pytest
from google.protobuf import descriptor_pb2, text_format
from hypothesis import given
from hypothesis import strategies as st
from label_files import boxes_by_picture

from boxwright import BoxwrightError, Dataset
from boxwright.core.images import read_pixels
from boxwright.data.tensorflow.label_map import format_label_map, read_label_map
from boxwright.data.tensorflow.records import frame, read_records
from boxwright.data.tensorflow.text import read_message


def test_records_hold_the_same_as_their_csv(shared):
    records, table = (
        Dataset.open(shared / "raccoon/data" / n) for n in ("test.record", "test_labels.csv")
    )
    assert boxes_by_picture(records) == boxes_by_picture(table) and records.splits == ("test",)
    twin = next(sample for sample in table if sample.path.name == records[3].path.name)
    assert (read_pixels(records[3].file) == read_pixels(twin.file)).all()


def test_framing_repeats_tensorflows(shared):
    path = shared / "formats/pets_examples.record"
    assert b"".join(frame(content) for _, content in read_records(path)) == path.read_bytes()


def test_shards_by_folder_or_pattern(shared, tmp_path):
    records = [
        frame(content) for _, content in read_records(shared / "formats/pets_examples.record")
    ]
    for shard in range(3):
        (tmp_path / f"train.record-0000{shard}-of-00003").write_bytes(b"".join(records[shard::3]))
    assert len(Dataset.open(tmp_path).split("train")) == len(records)
    assert len(Dataset.open(tmp_path / "train.record-?????-of-00003")) == len(records)
    (tmp_path / "train.record-00001-of-00003").unlink()
    with pytest.raises(BoxwrightError, match=r"missing: train\.record-00001"):
        Dataset.open(tmp_path)


@given(st.integers(1, 3000), st.booleans(), st.booleans())
def test_damaged_records_name_their_offset(shared, tmp_path_factory, at, cut, reframed):
    path, whole = (
        tmp_path_factory.mktemp("fuzz") / "a.record",
        shared / "voc100/labels/tfrecord_format",
    )
    records = [content for _, content in read_records(whole / "default.tfrecord")][:8]
    content = bytearray(records[0] if reframed else b"".join(map(frame, records)))
    at %= len(content)
    content[at : None if cut else at + 1] = [content[at] ^ 0x55]
    path.write_bytes(frame(bytes(content)) if reframed else content)
    try:
        Dataset.open(path)
    except BoxwrightError as error:
        assert f"{path}, offset" in str(error) or "no pictures" in str(error)
    else:
        assert reframed  # no damage gets past a checksum


def test_real_label_maps(shared):
    maps = {p.stem: read_label_map(p) for p in (shared / "formats/label_maps").iterdir()}
    coco = maps["mscoco_label_map"]
    assert (len(coco.names), coco.names[90], coco.aliases["/m/01g317"]) == (
        80,
        "toothbrush",
        "person",
    )
    assert list(maps["mscoco_complete_label_map"].names) == list(range(1, 91))
    assert maps["face_person_with_keypoints_label_map"].names == {1: "face", 2: "PERSON"}


@given(st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True), st.booleans())
def test_text_agrees_with_protobufs_own_printer(tmp_path_factory, names, one_line):
    path = tmp_path_factory.mktemp("text") / "a.pbtxt"
    values = [{"name": name, "number": number - 1} for number, name in enumerate(names)]
    message = descriptor_pb2.EnumDescriptorProto(value=values)
    printed = text_format.MessageToString(
        message, as_one_line=one_line, pointy_brackets=one_line, as_utf8=False
    )
    path.write_text(printed)
    read = [
        {"name": v.get("name", ""), "number": v.get("number", 9)}
        for v in read_message(path).children("value")
    ]
    assert read == values
    path.write_bytes(format_label_map(names).encode())
    assert list(read_label_map(path).names.values()) == names


def test_text_as_people_type_it(tmp_path):
    (tmp_path / "a").write_bytes(
        b"\xef\xbb\xbfa: {b: [.5, 2e1f,]; # x {\r\n b: 3, c: 'C:\\dir' \"s\" d: True}"
    )
    block = read_message(tmp_path / "a").child("a")
    assert (block.values("b", float), block.get("c", ""), block.get("d", False)) == (
        [0.5, 20, 3],
        "C:\\dirs",
        True,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a {\n" * 5000, "line 51: .*nested"),
        ("a {\nb: [1,", "line 2: expected a value"),
        ("a: 'x\n", "line 1"),
    ],
    ids=["deep", "cut off", "open quote"],
)
def test_text_mistakes_name_their_line(content, message, tmp_path):
    (tmp_path / "a").write_text(content)
    with pytest.raises(BoxwrightError, match=message):
        read_message(tmp_path / "a")
