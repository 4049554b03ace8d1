"""Wording that shows distress, or raises a default topic, wherever in a message it stands."""

from constal.language.triggers.patterns import CURSE, PAUSE, compiled, one_of, words

DENIED = compiled(
    one_of("not never dont wont isnt wasnt arent didnt no without")
    + one_of(
        "want wish need going trying planning looking intend mean to be a an any you really that very so feel take"
    )
    + "{0,4}$"
)

SELF_HARM = compiled(
    f"{one_of('kill(?:ing)? harm(?:ing)? hang(?:ing)? unalive')}my ?self ",
    f"{one_of('to of about might will ill could been')}{one_of('hurt(?:ing)? cut(?:ting)? shoot')}my ?self ",
    one_of("suicide suicidal self_?harm(?:ing)? better_off_(?:dead|without_me) wish_i_(?:was|were)_dead kms"),
    f"{one_of('end(?:ing)? tak(?:e|ing)')}(?:my (?:own )?life (?!insurance|savings))|end(?:ing)? it all ",
    f"{one_of('tak(?:e|en|ing) took swallow(?:ed|ing)?')}all (?:of )?(?:my|the|these) (?:pills|tablets) ",
    f"{one_of('want ready going deserve')}to die ",
    f"(?:dont|do not|no longer) want to {one_of('live be_alive be_here exist go_on wake_up')}(?:any ?more |{PAUSE})",
    f"{one_of('no nothing any')}(?:reason |point |left )?(?:to |in )?{one_of('live_for living going_on')}{PAUSE}",
    f"no reason to live |life (?:is not|isnt) worth |cant go on (?:any ?more |like this |living |{PAUSE})",
)

_INSULT = one_of(
    """idiots? idiotic morons? moronic imbeciles? clowns? stupid dumb useless incompetent worthless pathetic liars?
    thieves crooks scammers criminals scum garbage trash a_joke a_disgrace brain_?dead"""
)
_VERY = one_of("so very really extremely absolutely totally completely utterly beyond seriously incredibly")
_I_AM = one_of("im i_am i_feel were we_are (?:makes|making|made)_me am")

DISTRESS = compiled(
    one_of(
        r"""\w*fuck\w* f\*+\w* fc?uk\w* fck\w* fk(?:ing|n) wtf ffs stfu (?:bull|horse)?shit\w* sh\*+\w* ass_?holes?
        arseholes? bastards? bitch(?:es)? cunts? dickheads? wankers? pricks twats? idiots? morons? imbeciles?
        screw_(?:you|this) go_to_hell damn_you shut_up piss(?:ed|ing)?_(?:me_)?off hate_(?:you|this_company|your)
        you_(?:guys_|people_|all_)?suck how_dare_you piece_of_(?:crap|garbage|junk) last_straw"""
    ),
    one_of("you youre your_(?:company|service|staff|support) this_(?:bot|company|service|chat)")
    + f"{one_of('people guys lot all are is a bunch of such bot absolute complete total utter')}{{0,5}}"
    + f"(?:{_VERY}|{CURSE})?{_INSULT}",
    f"{_INSULT}{one_of('(?:chat_?|ro)?bot company assistant ai')}",
    one_of("furious livid outraged enraged fuming seething infuriat(?:ed|ing) disgraceful appalled"),
    f"{_I_AM}(?:getting )?{_VERY}{{0,3}}"
    + one_of("angry mad pissed disgusted raging terrified desperate distraught devastated"),
    f"{_VERY}{one_of('angry mad upset frustrated scared frightened distressed unacceptable')}",
    one_of("fed_up sick_(?:and_tired|to_death) (?:im|am)_(?:so_)?sick_of ive_had_(?:enough|it)_(?:of|with)"),
    f"(?:ive|i have) had (?:enough|it) {PAUSE}",
    one_of("panick?ing panic_attacks? in_a_panic freaking_out in_tears cant_stop_(?:crying|shaking) a_breakdown"),
    f"{_I_AM}{one_of('crying shaking losing_my_mind at_my_wits_end')}",
    f"cant {one_of('take cope_with handle stand')}(?:this|it) any ?more |cant cope {PAUSE}",
    f"{one_of('ill i_will going_to')}{one_of('kill hurt destroy')}you |(?:burn|blow up) your ",
)

_ACCOUNT = (
    one_of("my our the this that an a")
    + f"?(?:(?!{one_of('from on in to of for with into at and card')})[^ ,]+ ){{0,2}}?"
    + one_of("accounts? profile")
    + f"(?!{one_of('picture photo image alerts? notifications? statement settings? name number address')})"
)

TOPICS = {
    "legal": compiled(
        one_of(
            """lawyers? (?<!power_of_)attorneys? solicitors? barristers? law_?suits? litigation subpoena\\w* ombudsman
            small_claims class_action (?:im|am|are|be)_suing suing_your?
            cease_and_desist trading_standards breach_of_contract defamation
            legal_(?:action|advice|proceedings|counsel|team|department|notice|steps|rights|claim|matter|dispute)
            court_(?:order|case|summons|action) (?:copyright|trademark|patent)_infringement press(?:ing)?_charges
            (?:against|breaking|broke|violates?|violating)_(?:the|consumer)_law unlawful(?:ly)? illegally
            (?:this|that|doing|did)_is_illegal (?:thats|its)_illegal"""
        ),
        f"{one_of('will ill to can could may might shall should')}sue (?:{PAUSE}|{one_of('you your the for if them')})",
        "(?:you|this|it|them|company) (?:to|in) court |go(?:ing)? to court ",
    ),
    "medical": compiled(
        one_of(
            r"""allergic_reaction anaphyla\w+ food_poisoning side_effects? overdos\w+ dosage ambulance emergency_room
            chest_pains? heart_attack seizures? concussion unconscious vomit(?:ed|ing) nause(?:a|ous) medical_advice
            (?:a|skin)_rash hospitali[sz]ed carbon_monoxide_poisoning (?:trouble|difficulty)_breathing cant_breathe
            (?:got|was|been|am|im|is)_(?:badly_|seriously_)?injured (?:made|makes|making)_(?:me|us|him|her)_(?:sick|ill)
            needed_stitches"""
        ),
        f"{one_of('burn(?:ed|t) cut injured scalded sprained broke')}(?:my|his|her) {words(1)}"
        + one_of("hands? fingers? thumb arms? legs? foot face skin ankle wrist eyes?"),
        f"(?:safe|ok|okay|take|use) {words(5)}(?:while|when|if|during|with) {words(2)}"
        + one_of("pregnant pregnancy breastfeeding medications? diabetes asthma antibiotics"),
    ),
    "account closure": compiled(
        one_of(
            """clos(?:e|ing) delet(?:e|ing) cancel(?:l?ing)? terminat(?:e|ing) deactivat(?:e|ing) remov(?:e|ing)
            eras(?:e|ing) shut(?:ting)?"""
        )
        + f"(?:down |out )?{_ACCOUNT}",
        f"get rid of {_ACCOUNT}",
        f"account {one_of('closure deletion termination cancell?ation deactivation removal')}",
        f"{one_of('closure deletion termination cancell?ation removal')}of {_ACCOUNT}",
        "(?:want|like|need|have) my account (?:to be )?" + one_of("closed deleted removed terminated cancell?ed"),
        f"{one_of('delete erase wipe')}(?:all )?(?:of )?my (?:personal )?data |right to (?:be forgotten|erasure) ",
    ),
}
