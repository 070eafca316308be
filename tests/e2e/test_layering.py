"""The dependencies between modules, as listed in docs/architecture.md."""

import re

from support import ROOT

PROTOCOLS = r"protocols/\w+"
# Each may include those before it, and every other module may include them all.
FOUNDATION = ["gateway/base", "gateway/model", "gateway/interfaces"]
# Besides itself and the foundation. The first pattern that matches a module decides.
MAY_INCLUDE = {
    r"protocols/(mime|xml|formats|stomp|nats|edi|tar)": [],
    r"protocols/cms": [r"protocols/mime"],
    r"protocols/smime": [r"protocols/(mime|cms)"],
    r"protocols/(x12|edifact)": [r"protocols/edi"],
    r"protocols/evidence": [r"protocols/(mime|cms|smime|as2|mail|tar)"],
    PROTOCOLS: [r"protocols/(mime|cms|smime)"],
    r"transports/(jms|nats)": [r"transports/broker", r"protocols/(stomp|nats)"],
    r"transports/\w+": [r"protocols/(stomp|formats)"],
    r"db": [],
    r"gateway/config": [],
    r"gateway/engine": [PROTOCOLS],
    r"gateway/(api|console)": [r"gateway/(config|engine)"],
    r"gateway/client": [r"transports/curl", r"protocols/formats"],
    r"gateway/cli": [r".*"],
}
HEAVY = re.compile(r"boost/(beast|asio)|libpq|curl/|openssl/|yaml-cpp|gmime|libxml")
NO_SIDE_EFFECTS = re.compile(r"boost/(beast|asio)|libpq|curl/|sys/socket|spdlog")


def get_module(path):
    parts = str(path).split("/")
    return "db" if parts[0] == "db" else "/".join(parts[:2])


def find_includes(quotes):
    found = [(source.relative_to(ROOT), name)
             for top in ("gateway", "protocols", "transports", "db")
             for source in (ROOT / top).rglob("*.[ch]pp")
             for name in re.findall(rf"^#include {quotes[0]}(.*?){quotes[1]}", source.read_text(), re.M)]
    assert len(found) > 100
    return found


def test_modules_include_only_allowed_dependencies():
    def is_allowed(module, other):
        if module in FOUNDATION:
            return other in FOUNDATION[:FOUNDATION.index(module) + 1]
        dependencies = next(to for pattern, to in MAY_INCLUDE.items() if re.fullmatch(pattern, module))
        return other in (module, *FOUNDATION) or any(re.fullmatch(dependency, other) for dependency in dependencies)

    assert [f"{source} includes {name}" for source, name in find_includes('""')
            if not name.endswith(".inc") and not is_allowed(get_module(source), get_module(name))] == []


def test_foundation_needs_only_the_standard_library():
    assert [(source, name) for source, name in find_includes("<>")
            if get_module(source) in FOUNDATION and not re.fullmatch(r"\w+", name)] == []


def test_protocols_and_state_machine_touch_no_socket_database_log_or_clock():
    def is_pure(source):
        return source.parts[0] == "protocols" or source.parent.name == "state_machine"

    assert [(source, name) for source, name in find_includes("<>")
            if is_pure(source) and NO_SIDE_EFFECTS.search(name)] == []
    sources = {source for source, _ in find_includes('""') if is_pure(source)}
    assert [source for source in sources if re.search(r"\b(now|get_wall_time)\(\)", (ROOT / source).read_text())] == []


def test_heavy_libraries_are_not_included_by_cross_module_headers():
    shared = {name for source, name in find_includes('""') if get_module(source) != get_module(name)}
    assert [(source, name)
            for source, name in find_includes("<>") if str(source) in shared and HEAVY.search(name)] == []
