import io
import zipfile

import openpyxl
import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from constal.knowledge import actions, queries
from constal.knowledge.actions import import_folder
from constal.knowledge.drafts import LARGEST_FILE
from constal.lib.errors import Invalid
from tests.knowledge.library import ARTICLES, problems, search, upload


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def pdf(text="", password=None):
    def dictionary(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    page, stream = writer.add_blank_page(400, 200), StreamObject()
    font = dictionary(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
    stream.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def docx(title, text):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(
                "word/document.xml",
                '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
                f'<w:p><w:pPr><w:pStyle w:val="Title"/></w:pPr><w:r><w:t>{title}</w:t></w:r></w:p>'
                f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>",
            )

    return saved(write)


def xlsx(*rows, number_format="General"):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("FAQ")
    for row in rows:
        sheet.append(row)
    sheet.cell(len(rows), 2).number_format = number_format
    return saved(book.save)


ANSWER = "Parking costs $3, *daily*."
FILES = {
    "Parking.txt": f"\ufeff{ANSWER}\r\n",
    "a.MD": "# Parking\nParking costs $3, \\*daily\\*.",
    "a.html": f"<title>Library</title><nav>Menu</nav><header>Logo</header><h1>Parking</h1><p>{ANSWER}</p>"
    "<ul><li><a href='/'>Home</a></li></ul><script>track()</script><footer>Terms</footer>",
    "Parking.pdf": pdf(ANSWER),
    "a.docx": docx("Parking", ANSWER),
    "a.csv": f'question,answer\nParking,"{ANSWER}"\n',
    "excel.csv": f"\ufeffOur FAQ;;\r\n;;\r\nNo;Answer ;QUESTION\r\n1;{ANSWER};Parking\r\n;;\r\n",
    "a.xlsx": xlsx(["Our FAQ"], ["Question", "Answer"], [], ["Parking", ANSWER]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_passage(tenant, name):
    assert upload(tenant, name, FILES[name]).status == "done"
    assert search(tenant, "How much is parking?") == [{"source": name, "title": "Parking", "text": ANSWER, "url": None}]


UNREADABLE = {
    "scan.pdf": (pdf(), "OCR"),
    "locked.pdf": (pdf("Secret", password="x"), "password"),
    "cut.pdf": (pdf("Text")[:200], "damaged"),
    "cut.docx": (docx("A", "B")[:100], "damaged"),
    "text.xlsx": ("question,answer", "not really a .xlsx"),
    "draft.md": ("# Coming soon\n", "no text"),
    "latin.txt": ("Café".encode("cp1252"), "not UTF-8"),
    "wide.txt": ("Cafe".encode("utf-16"), "not UTF-8"),
    "prices.csv": ("item,price\nmap,3", '"question" and "answer"'),
    "comma.csv": ("question,answer\nHours?,Nine, mostly", "more cells"),
    "quote.csv": ('question,answer\nHours?,"Nine\nPets?,No', "quotation marks"),
    "app.html": ("<div id=app>Loading...</div><script src=a.js></script>", "JavaScript"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_gives_nothing_fails_and_says_why(tenant, name):
    content, reason = UNREADABLE[name]
    job = upload(tenant, name, content)
    assert job.status == "failed"
    assert name in job.error and reason in job.error


def test_an_upload_of_an_unknown_type_or_past_the_limit_is_refused_at_once(tenant):
    for name, content, reason in [("a.pptx", b"x", "Its type"), ("a.txt", bytes(LARGEST_FILE + 1), "larger than")]:
        with pytest.raises(Invalid, match=reason):
            actions.upload(tenant, "help", name, content)
    assert queries.bases(tenant) == []


@pytest.mark.parametrize(("number_format", "shown"), [("0%", "15%"), ('"$"#,##0.00', "$0.15"), ("General", "0.15")])
def test_a_number_in_a_spreadsheet_keeps_its_unit(tenant, number_format, shown):
    upload(tenant, "a.xlsx", xlsx(["question", "answer"], ["What is the fee?", 0.15], number_format=number_format))
    assert search(tenant, "What is the fee?")[0]["text"] == shown


def test_a_spreadsheets_questions_are_articles_that_keep_their_marks_when_rows_move(tenant):
    rows = ["Is there wifi?,Yes.,https://library.example/wifi\n", "What is the alarm code?,4417,javascript:x\n"]
    assert upload(tenant, "faq.csv", "question,answer,url\n" + "".join(rows)).articles == 2
    alarm = queries.articles(tenant, "help", containing="alarm").get()
    actions.set_staff_only(tenant, alarm.pk, True)
    assert upload(tenant, "faq.csv", "question,answer,url\n" + "".join(reversed(rows))).embedded == 0
    assert (search(tenant, "What is the alarm code?"), alarm.url) == ([], "")
    assert search(tenant, "wifi")[0]["url"] == "https://library.example/wifi"


def test_an_unchanged_folder_keeps_its_revision_and_embeds_nothing(tenant, folder):
    first, second = import_folder(tenant, "help", folder), import_folder(tenant, "help", folder)
    assert (first.articles, first.passages, first.embedded) == (3, 4, 4)
    assert (second.articles, second.embedded, queries.get_base(tenant, "help").revision) == (3, 0, 1)


def test_a_refresh_embeds_what_changed_and_drops_what_is_gone(tenant, folder):
    import_folder(tenant, "help", folder)
    upload(tenant, "Parking.txt", ANSWER)
    assert search(tenant, "PX77")
    (folder / "printing.md").unlink()
    (folder / "loans.md").write_text(ARTICLES["loans.md"].replace("20 cents", "35 cents"))
    refreshed = import_folder(tenant, "help", folder)
    assert (refreshed.embedded, refreshed.removed) == (1, 1)
    assert search(tenant, "PX77") == []
    assert "35 cents" in search(tenant, "late fines")[0]["text"]
    assert search(tenant, "parking")


def test_a_file_that_can_no_longer_be_read_is_reported_and_keeps_its_content(tenant, folder):
    import_folder(tenant, "help", folder)
    (folder / "loans.md").write_bytes(b"\xff\xfe")
    (folder / "logo.png").write_bytes(b"")
    (folder / "link.md").symlink_to("nowhere")
    (folder / ".DS_Store").write_bytes(b"")
    (folder / "odd.md").write_text("A NUL \0 character.")
    job = import_folder(tenant, "help", folder)
    assert set(problems(job)) == {"loans.md", "logo.png", "link.md"}
    assert [(line["path"], line["passages"]) for line in job.report if line["kept"]] == [("loans.md", 2)]
    assert search(tenant, "late fines")


def test_a_folder_that_has_emptied_or_vanished_keeps_its_content(tenant, folder):
    import_folder(tenant, "help", folder)
    folder.rename(folder.with_name("moved"))
    with pytest.raises(Invalid, match="no file or folder"):
        import_folder(tenant, "help", folder)
    folder.mkdir()
    with pytest.raises(Invalid, match="Nothing was indexed"):
        import_folder(tenant, "help", folder)
    assert search(tenant, "late fines")
