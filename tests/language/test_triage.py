from concurrent.futures import ThreadPoolExecutor

import pytest

from constal.language.triage import DEFAULT_TOPICS, Trigger, triage


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


ASKS = lines("""
    Agent
    HUMAN!!!
    agent agent agent
    agennnt
    rep pls
    real person please
    Customer service
    live chat
    no, a human
    not a bot, a person
    Can I talk to a person?
    can i spaek to a humna
    i wanna talkto an opertor
    lemme speak w/ sum1
    Just get me a f***ing human
    get me your manager
    Give me an agent now
    I'd like a human
    I want to speak to whoever is in charge
    Is there anybody I could speak with?
    Is anyone real there?
    Is there a human available?
    Put me through to someone in billing
    Please transfer me to the support team
    Connect me with a live representative
    Can you hand this over to a member of staff?
    I'd rather deal with an actual human being
    Could a person look at this instead?
    I need human help
    Please escalate this
    I don't want to talk to a machine
    I don't want a bot, I want a person
    Why won't you let me speak to someone?
    I can't get hold of a person
    I've been trying to reach an agent all day
    I have got to talk with your supervisor
    I spoke to an agent yesterday and need to speak to one again
    I talked to someone on Monday, but now I want a manager
    You are useless. Operator.
    this isnt working human please
    If you can't fix it then let me talk to a person
    How do I reach a human?
    Do I get to talk to a person at some point?
    I want to be transferred to an agent
    Can someone from your team take over?
    Will I be able to speak to a person?
    Can I speak to the person in charge
""")

ORDINARY = lines("""
    Where is my order?
    Cancel my order
    Refund $20 on order A-1001 because the lantern arrived scratched
    I want to file a ticket
    Have your team look into this and email me
    Book a call
    Can you call me tomorrow?
    What are your opening hours?
    What hours can I talk to customer service?
    I don't need a person, just the tracking link
    No need to transfer me to an agent
    Please don't connect me to a human
    I'd rather not speak to anyone
    Can I do this without talking to someone?
    Do I have to speak to an agent to return it?
    I spoke to an agent yesterday and she promised a refund
    I was chatting with a representative about my tent
    The agent told me to wait three days
    Are you a real person?
    Am I talking to a human?
    I need a two person tent
    I want a 4-person tent
    Is there a staff discount?
    I need to talk to my manager before I order
    Can I transfer money to someone abroad?
    Can someone else collect my parcel?
    Can I pick it up in person?
    I'd like to send a gift card to a person in Canada
    The zip broke and I'm disappointed
    This is annoying, my parcel is late again
    I'm not angry, I just want to know where it is
    I'm dying to try the new stove
    Can I cut it myself?
    Remove the old card from my account
    I don't want to close my account, only change the email
    Cancel the order on my account
    Why was my account closed?
    Do you sell a first aid kit?
    How do I wash a sleeping bag?
    My name is Sue
    Thanks, that's all
    yes
    A-1001
""")


@pytest.mark.parametrize("text", ASKS)
def test_a_request_for_a_person_is_caught(text):
    assert triage(text) == Trigger("asks_for_person")


@pytest.mark.parametrize("text", [*ORDINARY, "", " ?! ", "\0\ud800"])
def test_an_ordinary_message_triggers_nothing(text):
    assert triage(text) is None


@pytest.mark.parametrize(
    "text",
    lines("""
        I am absolutely furious
        you people are a bunch of incompetent clowns
        What the fuck is going on
        Worst shop ever, you should all be ashamed of yourselves
        I'm fed up with your excuses
        I want to kill myself
        I don't want to be here anymore
        I want to end my life, get me a person
        There's no point in me being alive
        I'm panicking, all my money is gone
        I'm so frightened and have no idea what to do
    """),
)
def test_anger_and_distress_are_caught(text):
    assert triage(text) == Trigger("distress")


@pytest.mark.parametrize(
    ("text", "topic"),
    [
        ("My lawyer will be in touch", "legal"),
        ("Refund me or I'll sue you", "legal"),
        ("You are in violation of consumer laws", "legal"),
        ("The stove burned my hand", "medical"),
        ("My toddler ate one of the batteries", "medical"),
        ("My arms are itchy and swollen since I wore it", "medical"),
        ("How many of these pills can I take a day?", "medical"),
        ("pls delte my acount", "account closure"),
        ("I'd like my account closed", "account closure"),
    ],
)
def test_default_topics_trigger_unless_turned_off(text, topic):
    assert triage(text) == Trigger("listed_topic", topic)
    assert triage(text, without=DEFAULT_TOPICS) is None


def test_an_admins_topics_are_recognised_from_a_few_phrases():
    topics = {
        "press": ["I'm a journalist writing a story", "Media enquiry", "Can I interview your founder?"],
        "refunds": ["I want a refund", "Give me my money back"],
        "unfinished": [],
    }
    assert triage("I am a reporter working on an article", topics) == Trigger("listed_topic", "press")
    assert triage("I would like a refund", topics, without=DEFAULT_TOPICS) == Trigger("listed_topic", "refunds")
    assert triage("Where is my order?", topics) is None


@pytest.mark.parametrize("stop", [". ", " "])
def test_a_request_is_caught_at_the_end_of_a_long_message(stop):
    story = "".join(f"on day {day} the parcel was still at the depot{stop}" for day in range(1000))
    assert triage(story) is None
    assert triage(story + "let me talk to a person") == Trigger("asks_for_person")


def test_threads_get_the_same_answers():
    texts = ASKS + ORDINARY
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(triage, texts)) == [triage(text) for text in texts]
