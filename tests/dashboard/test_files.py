"""How the dashboard's files are served."""

import re


def files_of(api):
    return re.findall(r'(?:href|src)="\.(/static/[^"]+)"', api.get("/").text)


def test_the_policy_allows_nothing_inline_or_from_elsewhere(api):
    policy = api.get("/").headers["content-security-policy"]
    sources = {source for directive in policy.split("; ") for source in directive.split()[1:]}
    assert {each for each in sources if not each.startswith("'sha256-")} == {"'none'", "'self'", "'script'"}
    assert "default-src 'none'" in policy


def test_files_are_compressed_and_kept_but_the_page_is_not(api):
    assert api.get("/").headers["cache-control"] == "no-cache"
    for path in files_of(api):
        reply = api.get(path).raise_for_status()
        assert "immutable" in reply.headers["cache-control"]
        assert reply.headers["content-encoding"] == "gzip"
    plain = api.get(path, headers={"Accept-Encoding": "identity"})
    assert "content-encoding" not in plain.headers
    assert plain.content == reply.content


def test_a_file_is_not_kept_under_another_releases_name(api):
    assert api.get("/static/0123456789ab/main.js").raise_for_status().headers["cache-control"] == "no-store"


def test_only_the_dashboards_files_are_served(api):
    root = files_of(api)[0].rsplit("/", 1)[0]
    for name in ("missing.js", "..%2Fapp.py", "index.html", "views"):
        assert api.get(f"{root}/{name}").status_code == 404
