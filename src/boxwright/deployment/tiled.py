"""`detection.tiling` in ONNX's operators: a loop that runs a graph on each tile of a picture.

Shapes: N boxes in all, T in one tile, K classes. Pairs of numbers are y, x.
"""

import onnx

from boxwright.detection.tiling import LARGE, OVERLAP, REACH, RIM

_WHOLE = """
boxwright (uint8[height, width, 3] image) => (float[N, 4] boxes, float[N] scores, int64[N] classes)
<double[1] finest = {{{tile}}}, double[1] zero = {{0}}, double[1] one = {{1}},
 double[1] two = {{2}}, double[1] advance = {{{advance}}}, double[1] rim = {{{rim}}},
 double[1] reach = {{{reach}}}, double[1] large = {{{large}}}, bool yes = {{1}},
 int64 most_tiles = {{1000000000}},
 int64 y = {{0}}, int64 x = {{1}}, int64[1] only_x = {{1}}, int64[4] xyxy = {{1, 0, 1, 0}},
 int64[2] low_corner = {{1, 0}}, int64[2] high_corner = {{3, 2}},
 float[0, 4] no_boxes = {{}}, float[0] no_scores = {{}}, int64[0] no_classes = {{}},
 int64[{count}, 1] each_class = {{{each_class}}}, int64[1] lead = {{0}}, int64 box_column = {{2}},
 float[1] iou = {{{iou}}}, float[1] no_iou = {{1}}, float[1] floor = {{0}}> {{
    shape = Shape <end = 2> (image)
    size = Cast <to = 11> (shape)
    longest = ReduceMax (size)
    last_side, last_index, all_boxes, all_scores, all_classes = Loop <body = {body}>
        (most_tiles, yes, finest, zero, no_boxes, no_scores, no_classes)

    # Per-class NMS, unless there was only one tile. Then the best come first.
    is_class = Equal (each_class, all_classes)
    class_scores = Where (is_class, all_scores, floor)
    batch_scores = Unsqueeze (class_scores, lead)
    batch_boxes = Unsqueeze (all_boxes, lead)
    was_cut = Greater (longest, finest)
    most_iou = Where (was_cut, iou, no_iou)
    total = Shape (all_scores)
    rows = NonMaxSuppression (batch_boxes, batch_scores, total, most_iou, floor)
    kept = Gather <axis = 1> (rows, box_column)
    kept_scores = Gather (all_scores, kept)
    kept_count = Shape (kept)
    scores, order = TopK (kept_scores, kept_count)
    best = Gather (kept, order)
    boxes = Gather (all_boxes, best)
    classes = Gather (all_classes, best)
}}
"""
_BODY = """
each_tile (int64 step, bool going, double[1] side, double[1] index,
           float[?, 4] old_boxes, float[?] old_scores, int64[?] old_classes)
    => (bool more, double[1] next_side, double[1] next_index,
        float[?, 4] new_boxes, float[?] new_scores, int64[?] new_classes) {
    # Cut the tile that has this index among those of this side.
    spare = Sub (size, side)
    room = Max (spare, zero)
    most_stride = Mul (side, advance)
    strides = Div (room, most_stride)
    gaps = Ceil (strides)
    counts = Add (gaps, one)
    columns = Gather (counts, only_x)
    rows_done = Div (index, columns)
    row = Floor (rows_done)
    row_start = Mul (row, columns)
    column = Sub (index, row_start)
    place = Concat <axis = 0> (row, column)
    some_gaps = Max (gaps, one)
    stride = Div (room, some_gaps)
    exact_start = Mul (place, stride)
    start = Round (exact_start)
    full_end = Add (start, side)
    end = Min (full_end, size)
    starts = Cast <to = 7> (start)
    ends = Cast <to = 7> (end)
    tile_image = Slice (image, starts, ends)

    # The detector's nodes go here. Its T boxes are moved into the picture.
    corner = Gather (starts, xyxy)
    shift = Cast <to = 1> (corner)
    moved = Add (tile_boxes, shift)
    exact = Cast <to = 11> (moved)
    lows = Gather <axis = 1> (exact, low_corner)
    highs = Gather <axis = 1> (exact, high_corner)
    sums = Add (lows, highs)
    centres = Div (sums, two)

    # The tile owns those that are clear of its cuts, and central enough.
    side_rim = Mul (side, rim)
    side_reach = Mul (side, reach)
    low_gaps = Sub (lows, start)
    low_depths = Sub (centres, start)
    low_clear = Greater (low_gaps, side_rim)
    low_central = Greater (low_depths, side_reach)
    low_inside = And (low_clear, low_central)
    low_uncut = LessOrEqual (start, zero)
    low_own = Or (low_uncut, low_inside)
    high_gaps = Sub (end, highs)
    high_depths = Sub (end, centres)
    high_clear = Greater (high_gaps, side_rim)
    high_central = Greater (high_depths, side_reach)
    high_inside = And (high_clear, high_central)
    high_uncut = GreaterOrEqual (end, size)
    high_own = Or (high_uncut, high_inside)
    axis_own = And (low_own, high_own)
    y_own = Gather <axis = 1> (axis_own, y)
    x_own = Gather <axis = 1> (axis_own, x)
    placed = And (y_own, x_own)

    # A coarser tile leaves small boxes to the finer ones.
    extents = Sub (highs, lows)
    least_extent = Mul (side, large)
    axis_large = Greater (extents, least_extent)
    y_large = Gather <axis = 1> (axis_large, y)
    x_large = Gather <axis = 1> (axis_large, x)
    is_large = Or (y_large, x_large)
    is_finest = LessOrEqual (side, finest)
    sized = Or (is_finest, is_large)
    own = And (placed, sized)
    own_boxes = Compress <axis = 0> (moved, own)
    own_scores = Compress <axis = 0> (tile_scores, own)
    own_classes = Compress <axis = 0> (tile_classes, own)
    new_boxes = Concat <axis = 0> (old_boxes, own_boxes)
    new_scores = Concat <axis = 0> (old_scores, own_scores)
    new_classes = Concat <axis = 0> (old_classes, own_classes)

    # After the last tile of a side comes twice the side, until one tile held the picture.
    y_uncut = Gather (high_uncut, y)
    x_uncut = Gather (high_uncut, x)
    is_last = And (y_uncut, x_uncut)
    doubled = Mul (side, two)
    following = Add (index, one)
    next_side = Where (is_last, doubled, side)
    next_index = Where (is_last, zero, following)
    is_part = Less (side, longest)
    more = Gather (is_part, y)
}
"""


def run_in_tiles(graph: onnx.GraphProto, tile: int, classes: int, iou: float) -> onnx.GraphProto:
    """`graph` goes from an `image` to `boxes`, `scores` and `classes`, and so does the result."""
    whole = onnx.parser.parse_graph(
        _WHOLE.format(
            body=_BODY,
            tile=tile,
            advance=1 - OVERLAP,
            rim=RIM,
            reach=REACH,
            large=LARGE,
            count=classes,
            each_class=", ".join(map(str, range(classes))),
            iou=iou,
        )
    )
    body = next(node for node in whole.node if node.op_type == "Loop").attribute[0].g
    inner = onnx.compose.add_prefix_graph(graph, "tile_")
    cut = 1 + next(i for i, node in enumerate(body.node) if node.output == ["tile_image"])
    nodes = [*body.node[:cut], *inner.node, *body.node[cut:]]
    body.CopyFrom(
        onnx.helper.make_graph(nodes, body.name, body.input, body.output, inner.initializer)
    )
    return whole
