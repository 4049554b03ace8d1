"""The ways of asking for a person."""

import re

from constal.language.triggers.patterns import CURSE, PAUSE, compiled, one_of, said, words

_ROLES = """
    humans?(?:_beings?)? agents? operators? representatives? reps? advisors? managers? supervisors? employees?
    associates? staff(?:_members?)? team_members? member_of_(?:the_|your_)?(?:staff|team) specialists? consultants?
    superiors? boss technicians? csr
"""
_ROLE = one_of(_ROLES)
_SOMEONE = one_of("some_?one some_?body any_?one any_?body whoever")
_DESK = one_of(
    r"customer_(?:service|support|care|assistance)s? (?:tech_|technical_)?support help_?desk team department management"
)
_STAFF = f"(?:{_ROLE}|{_SOMEONE}|{one_of('persons? people assistants? colleagues? experts? professional')})"
_LIVING = one_of("real live actual human living breathing physical real_life flesh_and_blood")
_KIND = one_of(
    """real live actual human living breathing proper competent senior different qualified available customer service
    support care assistance sales billing technical tech help chat store account team company duty life"""
)
_WHICH = one_of(
    r"a an the some any another your one_of_(?:your|the) 1_of_your someone_(?:from|in|on|at)(?:_the|_your)?"
)
_A = f"(?:{_WHICH}|my (?=account manager ))?(?:{_KIND}|{CURSE}|, ){{0,4}}"
_BOT = one_of("(?:chat_?|ro)?bots? machines? computers? ai automated_[a-z]+ virtual_[a-z]+")
_NOT_A_COMPOUND = "(?!" + one_of("resources rights error fees? tent else_?s hours number app portal account") + ")"
# "An agent" is then a whole noun phrase, which it is not in "an agent code" or "a staff discount".
_PHRASE_ENDS = (
    "(?=$|"
    + one_of(
        """, to who that please now right asap immediately on for about regarding because not instead and or so i im if
        here there available today at in from with help assistance support thanks thank as already again can could you
        rather urgently this my but online around free involved all since before otherwise then the a"""
    )
    + f"|{CURSE})"
)

_TALK = one_of("talk(?:ing)? speak(?:ing)? chat(?:ting)? converse communicate have_a_(?:quick_)?(?:word|chat|talk)")
_HOW = one_of("directly live now online personally please again instead in_person on_the_phone about_(?:this|it|that)")
_REACH = one_of(
    """contact(?:ing)?(?:_with|_to)? reach(?:ing)?(?:_out_to)? get(?:ting)?_(?:a_?)?hold_of get(?:ting)?_through_to
    (?:get(?:ting)?|be)_in_(?:touch|contact)_(?:with|to) connect_(?:with|to) deal_with discuss_(?:this|it)_with"""
)
_PASS = one_of(
    """connect transfer put pass forward redirect direct switch hand route escalate send refer patch take get move link
    hook"""
)
_ONWARD = one_of("through thru over on off up back straight directly please now in_touch in_contact")
_PASSED = one_of("connected transferr?ed put passed forwarded redirected directed switched handed routed escalated")
_WANT = one_of(
    """want need require prefer demand request(?:ing)? (?:would|id)_(?:like|love|rather_have) looking_for waiting_for
    ask(?:ing)?_for (?:get|find|bring|fetch)(?:_me|_us)? (?:give|send)_(?:me|us|a|an)
    (?:can|could|may)_i_(?:please_)?(?:have|see) want_to_see bring_in
    (?:help|answer|reply|response|assistance|support|hear)_from (?:helped|handled|served|assisted)_by"""
)
_HELP = one_of("help assist look take check review handle answer reply respond join step sort deal")
_TO = one_of("to with 2 to_to with_with")
_ONLY_PEOPLE = f"(?:{_A}{_ROLE}|{_WHICH}(?:{CURSE})?(?:person|assistant) |{_A}{_LIVING}{_STAFF})"

_REQUEST = compiled(
    f"{_TALK}{_HOW}{{0,2}}{_TO}?{_A}(?:{_STAFF}|{_DESK}){_NOT_A_COMPOUND}",
    f"(?:conversation|word) with {_A}{_ROLE}(?:please |{PAUSE})",
    f"{_REACH}{_A}{_STAFF}{_PHRASE_ENDS}",
    f"{_PASS}(?:me|us) {_ONWARD}{{0,2}}{_TO}{_A}(?:{_STAFF}|{_DESK}){_NOT_A_COMPOUND}",
    f"{_PASS}(?:to me |me ){_ONLY_PEOPLE}{_PHRASE_ENDS}",
    f"{_PASS}(?:(?:this|the|my) (?:chat |call |case |conversation |issue )?|it )?{_ONWARD}{{0,2}}to {_A}{_ROLE}"
    + _PHRASE_ENDS,
    f"(?:be|get) {_PASSED}{_ONWARD}{{0,2}}{_TO}(?:{_A}{_ROLE}|{_A}{_LIVING}{_STAFF}|{_A}{_DESK}){_PHRASE_ENDS}",
    f"(?:i|me|like|want|need|possible) (?:to |please )?(?:be|get) {_PASSED}{_ONWARD}{{0,2}}{_TO}{_A}{_STAFF}",
    f"{_WANT}{_ONLY_PEOPLE}{_PHRASE_ENDS}",
    f"(?:get|give|find|bring|fetch) me (?:{_SOMEONE}|{_A}{_DESK}){_PHRASE_ENDS}",
    f"{_WANT}{_LIVING}(?:help|support|assistance|chat|contact|interaction) ",
    f"{_SOMEONE}(?:real|human|alive|in charge|higher up|with a (?:pulse|brain)|who is (?:real|human)) {PAUSE}",
    f"{_STAFF}(?:there |here |available )?(?:that |who |whom )?(?:i (?:can|could|may)|to) {_TALK}{_TO}",
    f"{_TALK}{_TO}one (?:again |now |please |{PAUSE})",
    f"{_SOMEONE}(?:real|human|alive) (?:there|here|around) ",
    f"(?:{_ROLE}|{_SOMEONE}|person ){words(4)}(?:take over|step in) {PAUSE}",
    f"who (?:can|could) i {_TALK}{_TO}",
    f"(?:is|are) (?:there )?{_ONLY_PEOPLE}{one_of('there here available around online free')}",
    f"(?:(?:is|are) there|do you have|have you got|any) {_ONLY_PEOPLE}"
    + f"(?:{PAUSE}|{one_of('who that i there here available around online')})",
    f"(?:can|could|have|let|would|if) {_ONLY_PEOPLE}(?:please |could |would )?(?:{_HELP}|{_TALK}|contact )",
    f"put {_A}{_STAFF}on {one_of('the_(?:line|phone|chat) please now')}?{PAUSE}",
    f"(?<!a )(?<!an )(?<!the )(?:{_LIVING}{_STAFF}|human |agent |operator |representative )please $",
    f"(?<=, ){_A}{_ROLE}(?:, )?(?:please |now |asap )$",
    f"(?<=, )(?:{_LIVING}{_STAFF}|human )$",
    f"escalate {one_of('this it me my the now please')}",
    f"(?:dont want|do not want|refuse|done|sick of|tired of|stop) (?:to )?(?:{_TALK}{_TO}|deal(?:ing)? with )?"
    + f"(?:a |an |the |this |your )?{CURSE}?(?:chat ?|ro)?bots? ",
    f"(?:dont want to|do not want to|refuse to|done|sick of|tired of) {_TALK}{_TO}{words(2)}{_BOT}",
)

_FILLER = one_of(
    """, please now right asap immediately hi hello hey ok okay just only i said need want a an the help me thanks thank
    you urgent urgently yes or needed required chat no_, to your"""
)
_PADDING = f"(?:{_FILLER}|{CURSE}|not? (?:a |the |more )?{_BOT})"
_NAMED = (
    f"(?:{_KIND}{{0,3}}(?:{_ROLE}|person )|{_LIVING}(?:{_STAFF}|chat |support |help )"
    "|customer (?:service|support|care) "
    "|escalate |(?:transfer|connect) me |put me through |hand me (?:off|over) |no (?:more )?(?:chat ?|ro)?bots? )"
)
_TERSE = re.compile(f" (?:{_PADDING})*?{_NAMED}(?>{_NAMED}|{_PADDING})*")
_LONGEST_TERSE = 200

_LEAD_IN = one_of("to be have you me i really even actually ever particularly think want need like for") + "{0,6}"
_NOT_ASKING = compiled(
    # Declined
    f"{one_of('dont do_not didnt did_not doesnt never no_longer wouldnt wont will_not')}{_LEAD_IN}$",
    f"{one_of('no_need no_reason no_wish rather_not not_asking not_looking not_trying prefer_not')}{_LEAD_IN}$",
    f"{one_of('without instead_of rather_than avoid hate')}(?:having |needing )?{_LEAD_IN}$",
    "(?<!why )(?<!could i )(?<!can i )not $",
    # Over, or for later
    f"{one_of('was were been after when while since from finished enjoyed nice did')}(?:just )?$",
    f"{one_of('had_to managed_to finally_got_to used_to when_i after_i if_i before_i whenever_i')}$",
    f"{one_of('(?:i|we)_(?:will|might) ill thanks?(?:_you)?_for')}$",
    "(?:was|were) able to $",
    f"(?:yesterday|earlier|last (?:week|time|month|night)) (?:, )?i {one_of('tried_to asked_to wanted_to')}$",
    # A question about the assistant or the rules
    "am i (?:now |still |really )?$",
    f"(?:are you|is this|am i) {words(6)}or (?:a |an )?$",
    "(?:do|will|would) i (?:have to |need to )$",
    "(?:(?<!how )(?<!where )(?<!who )(?:do|will)) i $",
    f"{one_of('hours times? days')}(?:can i |to |do i |i can )$",
)
_DOUBLE_NEGATIVE = re.compile(" why (?:wont|dont|didnt) ")


_ONLY_TELLS = compiled(
    one_of(
        """spoke spoken talked chatted contacted called told said says promised was were had did thanks thank yesterday
        dont not no never without are_you you_are youre who_is is_this am_i will ill later account code discount
        my_(?:boss|manager|supervisor) hours number email address"""
    )
)
_NAMES_PEOPLE = compiled(_STAFF)


def may_ask_for_person(sentence: str) -> bool:
    """Whether its meaning is worth comparing. Embeddings can hardly tell a request from its denial or its past."""
    return bool(_NAMES_PEOPLE.search(sentence)) and not (_ONLY_TELLS.search(sentence) or _REQUEST.search(sentence))


def asks_for_person(sentence: str) -> bool:
    if len(sentence) <= _LONGEST_TERSE and _TERSE.fullmatch(sentence):
        return True
    return said(_REQUEST, _DOUBLE_NEGATIVE.sub(" can ", sentence), _NOT_ASKING)
