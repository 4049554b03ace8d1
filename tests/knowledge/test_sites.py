import gzip

import pytest

from constal.knowledge import actions, jobs, queries, sites
from constal.lib.errors import Invalid
from tests.knowledge.library import problems, search


def page(title, text="", *links):
    listed = "".join(f'<li><a href="{link}">More</a></li>' for link in links)
    account = "<nav><form><input type=password></form></nav>"
    return f"<script></script>{account}<main><h1>{title}</h1><p>{text}</p><ul>{listed}</ul></main>"


def moved(to):
    return 302, {"Location": to}, ""


def sitemap(tag, item, *addresses):
    items = "".join(f"<{item}><loc> {address} </loc></{item}>" for address in addresses)
    return f'<?xml version="1.0"?><{tag} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{tag}>'


PAGES = {
    "/help": moved("/help/"),
    "/help/": page("Help", "", "loans", "rooms#top", "/shop", "mailto:desk@library.example", "logo.png"),
    "/help/loans": page("Loans", "An overdue book costs 20 cents a day.", "printing"),
    "/help/rooms": page("Rooms", "A study room costs $4 an hour."),
    "/help/printing": page("Printing", "PX77 means a paper jam."),
    "/shop": page("Shop", "We sell bags."),
}
LOGIN = "<h1>Welcome</h1><form>Email <input> Password <input type=password></form>"
SHELL = "<noscript>Enable JavaScript.</noscript><div id=root></div><script src=/app.js></script>"


def crawl(tenant, site, path="/help", allow_private=True):
    return jobs.run_now(lambda: actions.add_site(tenant, "help", site.url + path, 0, allow_private))


def titles(tenant):
    return [article.title for article in queries.articles(tenant, "help")]


def test_the_pages_under_an_address_are_imported_and_cited_by_theirs(tenant, serve):
    site = serve(PAGES)
    job = crawl(tenant, site)
    assert (job.status, problems(job), titles(tenant)) == ("done", {}, ["Loans", "Printing", "Rooms"])
    assert search(tenant, "PX77")[0]["url"] == f"{site.url}/help/printing"
    assert not {"/shop", "/help/logo.png"} & set(site.asked)


def test_a_sitemap_gives_exactly_its_pages(tenant, serve):
    site, elsewhere = serve(PAGES), serve(PAGES)
    listed = sitemap("urlset", "url", f"{site.url}/help/loans", f"{site.url}/shop", f"{elsewhere.url}/help/rooms")
    site.pages["/pages.xml.gz"] = 200, {"Content-Type": "application/gzip"}, gzip.compress(listed.encode())
    site.pages["/sitemap.xml"] = sitemap("sitemapindex", "sitemap", f"{site.url}/pages.xml.gz")
    crawl(tenant, site, "/sitemap.xml")
    assert (titles(tenant), elsewhere.asked) == (["Loans", "Shop"], [])


def test_other_sites_and_what_robots_forbid_are_left_alone(tenant, serve):
    site, elsewhere = serve(PAGES), serve(PAGES)
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /*/print"
    site.pages["/help/rooms"] = moved(f"{elsewhere.url}/help/rooms")
    site.pages["/help/draft"] = '<meta name="robots" content="noindex">' + page("Draft", "Not yet.")
    site.pages["/help/"] = page("Help", "", "loans", "rooms", "draft", f"{elsewhere.url}/help/loans")
    job = crawl(tenant, site)
    assert (titles(tenant), elsewhere.asked) == (["Loans"], [])
    assert "/help/printing" not in site.asked
    assert "another site" in problems(job)[f"{site.url}/help/rooms"]


def test_a_private_address_needs_permission(tenant, serve):
    site = serve(PAGES)
    assert "private address" in crawl(tenant, site, allow_private=False).error
    assert site.asked == []


@pytest.mark.parametrize("address", ["library.example", "ftp://library.example", "https://a:b@library.example", ""])
def test_a_wrong_address_is_refused(tenant, address):
    with pytest.raises(Invalid, match="https://"):
        actions.add_site(tenant, "help", address)


@pytest.mark.parametrize("change", [{"/help/printing": (404, {}, "")}, {"/help/loans": page("Loans", "Three weeks.")}])
def test_a_page_that_is_removed_or_no_longer_linked_is_dropped(tenant, serve, change):
    site = serve(PAGES)
    crawl(tenant, site)
    site.pages |= change
    assert (crawl(tenant, site).removed, titles(tenant)) == (1, ["Loans", "Rooms"])


@pytest.mark.parametrize(
    ("wall", "reason"),
    [
        (LOGIN, "sign-in"),
        ("<h1>Sign in</h1><p>Use your work account.</p><button>Continue</button>", "sign-in"),
        (moved("/login?next=/help"), "sign-in"),
        (SHELL, "JavaScript"),
        (page("Back soon", "We are doing some maintenance."), "same text"),
        ((503, {}, ""), "503"),
        ((404, {}, ""), "404"),
    ],
)
def test_a_site_that_hides_its_pages_fails_the_refresh_and_keeps_them(tenant, serve, wall, reason):
    site = serve(PAGES)
    crawl(tenant, site)
    site.pages = dict.fromkeys(PAGES, wall)
    job = crawl(tenant, site)
    assert (job.status, titles(tenant)) == ("failed", ["Loans", "Printing", "Rooms"])
    assert reason in job.error


@pytest.mark.parametrize(
    "wall", [LOGIN, SHELL, (500, {}, ""), moved("/help/loans"), "x" * (sites.LARGEST_PAGE + 1)], ids=range(5)
)
def test_one_failing_page_is_kept_and_so_are_those_behind_it(tenant, serve, wall):
    site = serve(PAGES)
    crawl(tenant, site)
    site.pages["/help/loans"] = wall
    job = crawl(tenant, site)
    assert [line["path"] for line in job.report if line["kept"]] == [f"{site.url}/help/loans"]
    assert titles(tenant) == ["Loans", "Printing", "Rooms"]


def test_an_endless_site_is_cut_off_and_the_report_says_so(tenant, serve, monkeypatch):
    monkeypatch.setattr(sites, "MOST_PAGES", 6)
    site = serve({"/robots.txt": ""})
    site.otherwise = lambda request: page("Events", f"Day {len(request.path)}.", f"{request.path}/next")
    job = crawl(tenant, site)
    assert (job.articles, list(problems(job))) == (6, ["Further pages"])
