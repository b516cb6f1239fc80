"""A reply as XML, under the names that botocore's model gives."""

import json
from datetime import datetime
from xml.sax.saxutils import escape


def as_xml(shape, value, item_name):
    if shape.type_name == "structure":
        children = [
            (shape.members[key].serialization.get("name", key), shape.members[key], member)
            for key, member in value.items()
            if key in shape.members
        ]
    elif shape.type_name == "list":
        name = shape.member.serialization.get("name", item_name)
        children = [(name, shape.member, item) for item in value]
    elif isinstance(value, datetime):
        return value.isoformat()
    else:
        return json.dumps(value) if isinstance(value, bool) else escape(str(value))
    return "".join(
        f"<{name}>{as_xml(child, item, item_name)}</{name}>" for name, child, item in children
    )
