"""The settings pages as a person without scripts uses them: follow a link, fill controls by label, press a button."""

from collections import defaultdict
from urllib.parse import urljoin

import lxml.html

from tests.console.conftest import client_of

ROOT = "/console/settings/"


def text_of(node):
    return " ".join(" ".join(node.itertext()).split())


class Page:
    def __init__(self, client, address, response):
        self.client, self.response, self.status = client, response, response.status_code
        self.address = response.redirect_chain[-1][0] if response.redirect_chain else address
        self.tree = lxml.html.fromstring(response.text)
        self.main = self.tree.xpath("//main")[0]
        self.text = text_of(self.main)

    @classmethod
    def open(cls, member, path=""):
        return cls._get(client_of(member), urljoin(ROOT, path))

    @classmethod
    def _get(cls, client, address):
        return cls(client, address, client.get(address, follow=True))

    @property
    def links(self):
        return [urljoin(self.address, href) for href in self.main.xpath(".//a/@href")]

    @property
    def buttons(self):
        return [button.get("aria-label") or text_of(button) for button in self.main.xpath(".//button")]

    def follow(self, label):
        link = next(link for link in self.main.xpath(".//a") if text_of(link).startswith(label))
        return self._get(self.client, urljoin(self.address, link.get("href")))

    def control(self, label):
        """Of a table's cells, the one in its last row."""
        named = self.main.xpath(".//*[@id=//label[.=$label]/@for or @aria-label=$label][@name]", label=label)
        return [*named, *self.main.xpath(".//label[normalize-space()=$label]/input", label=label)][-1]

    def fill(self, values):
        for label, value in values.items():
            control = self.control(label)
            if isinstance(value, bool):
                control.checked = value
            else:
                control.value = value
        return self

    def press(self, label, **files):
        button = self.main.xpath(".//button")[self.buttons.index(label)]
        form = next(button.iterancestors("form"))
        sent = defaultdict(list)
        for control in form.xpath(".//input[@name] | .//select | .//textarea"):
            if control.get("type") != "checkbox" or control.checked:
                sent[control.name].append(_as_sent(control))
        sent |= {button.get("name"): button.get("value", "")} if button.get("name") else {}
        address = urljoin(self.address, form.get("action", ""))
        return Page(self.client, address, self.client.post(address, {**sent, **files}, follow=True))

    def save(self, values=None):
        page = self.fill(values or {}).press("Save")
        assert page.status == 200, page.text
        return page


def _as_sent(control):
    value = control.value or ""
    if control.tag == "textarea":
        return value.removeprefix("\n").replace("\r\n", "\n").replace("\n", "\r\n")
    return value.replace("\n", "")
