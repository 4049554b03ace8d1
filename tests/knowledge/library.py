"""A public library's help articles, and ways to ask about them."""

import asyncio

from constal.knowledge import actions, jobs, queries
from constal.knowledge.adapter import Knowledge
from constal.sdk.adapter import Call

ARTICLES = {
    "loans.md": "# Borrowing books\n\nYou can borrow twelve books for three weeks.\n\n"
    "## Late fines\n\nAn overdue book costs 20 cents a day.\n",
    "rooms/study rooms.md": "# Study rooms\n\nA study room costs $4 an hour and seats six people.\n",
    "printing.md": "# Printing\n\nPrinting costs 10 cents a page. The error code PX77 means a paper jam.\n",
}


def ask(tenant, question, **arguments):
    call = Call("search", {}, {"question": question, **arguments})
    return asyncio.run(Knowledge(tenant, {"base": "help"}).call(call))


def search(tenant, question, **arguments):
    return ask(tenant, question, **arguments).value["passages"]


def upload(tenant, name, content):
    content = content.encode() if isinstance(content, str) else content
    return jobs.run_now(lambda: actions.upload(tenant, "help", name, content))


def article(tenant, path):
    return queries.articles(tenant, "help").get(path=path)


def problems(job):
    return {line["path"]: line["problem"] for line in job.report if line["problem"]}
