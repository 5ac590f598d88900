"""The few fields that are needed of TensorFlow's binary protobuf messages."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "number name type", where a type that ends in * is repeated.
_SCHEMA = {
    # A record
    "Example": ["1 features Features"],
    "Features": ["1 feature NamedFeature*"],
    "NamedFeature": ["1 key bytes", "2 value Feature"],
    "Feature": ["1 texts Texts", "2 floats Floats", "3 integers Integers"],
    "Texts": ["1 value bytes*"],
    "Floats": ["1 value float*"],
    "Integers": ["1 value int64*"],
    # A checkpoint
    "BundleHeader": ["1 shards int32", "2 big_endian int32"],
    "BundleEntry": [
        *("1 dtype int32", "2 shape Shape", "3 shard int32", "4 offset uint64"),
        *("5 size uint64", "6 checksum fixed32", "7 slices bytes*"),
    ],
    "Shape": ["2 dim Dimension*"],
    "Dimension": ["1 size int64"],
    "ObjectGraph": ["1 nodes TrackedObject*"],
    "TrackedObject": ["2 attributes SavedVariable*"],
    "SavedVariable": ["2 full_name string", "3 checkpoint_key string"],
    # A frozen graph
    "Graph": ["1 node Node*"],
    "Node": ["1 name string", "2 op string", "3 input string*", "5 attr NamedAttribute*"],
    "NamedAttribute": ["1 key string", "2 value Attribute"],
    "Attribute": ["8 tensor Tensor"],
    "Tensor": ["1 dtype int32", "2 shape Shape", "4 content bytes", "5 floats float*"],
}


def _build() -> dict[str, Any]:
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="tf.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, label, written in map(str.split, fields):
            field, kind = message.field.add(name=label, number=int(number)), written.rstrip("*")
            field.label = kinds.LABEL_OPTIONAL if kind == written else kinds.LABEL_REPEATED
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {n: message_factory.GetMessageClass(pool.FindMessageTypeByName(n)) for n in _SCHEMA}


MESSAGES = _build()
