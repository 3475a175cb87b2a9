"""readers.py READER FILE [QUERY]: prints, as JSON, what another program makes of an export."""

import json
import sys


def pandas(path):
    import pandas

    table = pandas.read_csv(path)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def duckdb(path, query):
    import duckdb

    duckdb.read_csv(path).create_view("events")
    return duckdb.sql(query).fetchall()


def perfetto(path):
    from google.protobuf import json_format
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    with open(path, "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "it has fields that the schema lacks"
    return json_format.MessageToDict(trace, preserving_proto_field_name=True).get("packet", [])


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
