from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from gpudeck.inventory.export import as_csv, as_hostfile
from gpudeck.inventory.formats import FORMATS
from gpudeck.inventory.listing import BadList, Source
from gpudeck.inventory.ranges import expand
from gpudeck.inventory.reading import read_host_list
from gpudeck.model.host import Host

names = st.from_regex(r"[a-z]{1,6}[0-9]{1,3}(\.[a-z]{2,5})?", fullmatch=True)
spans = st.tuples(st.integers(0, 999), st.integers(0, 20))
plain_hosts = {
    "name": names,
    "user": st.none() | names,
    "port": st.none() | st.integers(1, 65535),
    "slots": st.none() | st.integers(0, 512),
}
notes = st.text("=+-@'\",;|\n aé1", min_size=2).map(lambda text: text.lstrip() + "x")


def host_lists(**more):
    hosts = st.builds(Host, **plain_hosts, **more)
    return st.lists(hosts, min_size=1, max_size=5, unique_by=lambda host: host.name)


@given(spans, st.integers(1, 5), st.sampled_from(["ws[{}-{}]", "ws[{}:{}]", "ws{{{}..{}}}"]))
def test_a_range_is_its_numbers_at_the_first_ones_width(span, width, form):
    first, last = span[0], sum(span)
    pattern = form.format(f"{first:0{width}}", f"{last:0{width}}")
    assert expand(pattern) == [f"ws{number:0{width}}" for number in range(first, last + 1)]


@given(st.lists(spans, min_size=1, max_size=3), spans, st.integers(1, 4))
def test_lists_add_up_and_ranges_multiply(racks, nodes, step):
    listed = ",".join(f"{first}-{first + extra}" for first, extra in racks)
    assert expand(f"r[{listed}]n[{nodes[0]}:{sum(nodes)}:{step}]") == [
        f"r{rack}n{node}"
        for first, extra in racks
        for rack in range(first, first + extra + 1)
        for node in range(nodes[0], sum(nodes) + 1, step)
    ]


@given(host_lists())
def test_a_hostfile_reads_back_also_when_it_is_doubled(hosts):
    assert list(read_host_list(Source(as_hostfile(hosts, {}) * 2)).hosts) == hosts


@given(host_lists(note=st.none() | notes, groups=st.sets(names).map(tuple), local=st.booleans()))
def test_a_csv_file_reads_back(hosts):
    assert list(read_host_list(Source(as_csv(hosts))).hosts) == hosts


PIECES = [
    *"[]{}:@,;|=#-\"' \t\n\n.&*!1",
    *("ws", "01", "::", "Host ", "name", "hosts:", "  ", "[platoon]", "slots=", ":vars", "ssh "),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([None, *FORMATS]))
def test_any_text_gives_distinct_hosts_or_a_clear_refusal(text, kind):
    with suppress(BadList):
        hosts = read_host_list(Source(text), kind).hosts
        assert len({host.name for host in hosts}) == len(hosts) > 0
