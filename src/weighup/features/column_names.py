"""What a column's name suggests that it holds. A name is evidence, and never proof."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](ID|Id)$")
_SERIAL = re.compile(
    r"(?i)(^|[\W_])(no|nr|num|number|key|index|ref|reference|code|row|rownames|case)\.?$"
    r"|#|^unnamed|^column_1$"
)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: Words that turn the name of a thing into the name of its key.
_KEYS = _set("id uuid guid no nr num number nummer numero key code ref hash name token")
_SUBJECTS = _set(
    "customer cust client patient pat pt subject subj person individual indiv user member borrower "
    "applicant account acct card cc cardholder policy policyholder employee student pupil "
    "participant respondent household hh child donor subscriber buyer guest visitor player "
    "animal mouse rat chick kunde kunden cliente paciente klant konto compte cuenta conta usuario"
)
#: What one person or firm has to itself, if there are many of them with a few rows each.
_OWNED = _set(
    "loan contract agreement claim application driver rider payer sender debtor obligor insured "
    "applicant passenger tenant device fingerprint login pan cpf dni nif bsn ip vertrag contrat"
)
#: Names that are a person's key by themselves.
_PERSONAL = _set("id pid uid email mail phone mobile msisdn ssn mrn iban usubjid subjid username")
#: What cases share and come back to, so that its own effect is worth learning.
_THINGS = _set(
    "store shop product prod item article sku brand terminal merchant branch outlet dept "
    "department category region district state county country city town site plant "
    "warehouse supplier vendor seller agent broker dealer channel campaign station route model "
    "type hospital clinic doctor provider movie artikel produkt filiale produit magasin producto "
    "tienda produto loja"
)
#: Further things, whose names alone might as well be quantities.
_KEYED_THINGS = _set(
    "area status plan reason currency language job occupation industry sector segment class group "
    "tier source method location zone genre team make carrier airport hotel restaurant school "
    "course offer promo promotion ad publisher app network bank company employer market"
)
_POSTCODES = _set("zip zipcode postcode postal plz pincode cep")
_CODES = _set("code sku fips naics sic nace mcc icd drg ean upc gtin isbn") | _POSTCODES

#: Measurements by their dimension. Two of one dimension may be the same thing in other units.
_MEASURES = {
    "dose": _set("dose dosage conc concentration dilution"),
    "time": _set("time age hour hours minute minutes day days week weeks month months year years"),
    "length": _set("height length width depth diameter girth distance dist altitude wavelength"),
    "mass": _set("weight wt mass load"),
    "temperature": _set("temperature temp"),
    "pressure": _set("pressure"),
    "speed": _set("speed velocity"),
    "voltage": _set("voltage"),
}
_UNITS = _set("in mg ug g kg lb lbs ml l mm cm m km ft s sec min h hr d c f k ppm mph kmh log")

_BIRTHS = _set("birth birthdate birthday dob born bday geburtsdatum naissance nacimiento")
#: Dates that describe a case, or lie before or after it, and do not say when it happened.
_OTHER_DATES = _BIRTHS | _set(
    "built construction founded manufactured expiry expires expiration since first earliest last "
    "latest previous prev next until"
)
#: Dates that follow a case's own closely enough to date it, if nothing else does.
_SEQUELS = _set("due maturity end ended close closed closing updated modified")
#: What happens when a case arises, and then what happened when its subject first came.
_EVENTS = _set(
    "issue issued application applied order ordered transaction tx txn trans sale sold purchase "
    "payment created event visit admission admitted booking booked origination invoice snapshot "
    "fiscal calendar orig approval approved funded disbursement disbursal vintage cohort"
)
_BEFOREHAND = _set("prior previous prev past history hist expected estimated num count")
_REPAYMENTS = _set("paid repaid repayments pymnt prncp received collected")
_BEGINNINGS = _set("signup joined join opened open registered registration hire hired start")
_MOMENTS = _set("date datetime time timestamp ts dt at when day datum fecha")
_PERIODS = {
    "year": _set("year yr fy jahr jaar annee année año anio ano anno"),
    "quarter": _set("quarter qtr quartal trimestre"),
    "month": _set("month monat maand mois mes mese yearmonth yyyymm ym"),
    "week": _set("week wk woche semaine semana"),
    "day": _set("day"),
    "period": _set("period wave step"),
}
_PERIOD_WORDS = frozenset().union(*_PERIODS.values())
#: Words before "year" that leave it the year of the case. "Loan month" may be a loan's age.
_YEAR_OF = _set("loan policy claim accident report reporting survey tax financial underwriting")

_TRAITS = {
    "sex": _set("sex gender female male geschlecht sexo"),
    "age": _set("age alter edad") | _BIRTHS,
    "race": _set("race racial ethnic ethnicity ethn black hispanic nonwhite nwhite afam caucasian"),
    "nationality": _set("nationality citizen citizenship foreign foreigner immigrant native"),
}
#: What has an age, or is black, without being a person.
_OBJECTS = _set(
    "account loan vehicle veh car building house home property roof domain device file credit "
    "product store tree policy friday list"
)

_STEMS = _SUBJECTS | _OWNED | _THINGS | _EVENTS | _OTHER_DATES | _SEQUELS

#: What `claim_to_date_cases` gives for the date of something else, and for a case's sequel.
NOT_THE_CASE, SEQUEL = -2, -1


@lru_cache(maxsize=4096)
def words_of(name: str) -> frozenset[str]:
    """A name's words, in lower case.

    >>> sorted(words_of("CustomerID")), sorted(words_of("WeekofPurchase")), words_of("e-mail")
    (['customer', 'id'], ['of', 'purchase', 'week'], frozenset({'email'}))
    """
    name = re.sub(r"(?i)\be-mail", "email", name)
    name = re.sub(r"(?<=[a-z]{3})of(?=[A-Z])", " of ", name)
    words = set()
    for word in map(str.lower, _WORD.findall(name)):
        # customerid and zipcode are written without a break.
        joined = re.fullmatch(r"(.+?)(id|no|nr|number|nummer|code|name|date)", word)
        if joined and joined[1] in _STEMS:
            words |= {joined[1], joined[2]}
        else:
            words.add(word)
    return frozenset(words)


def is_id_name(name: str) -> bool:
    return bool(_ID.search(name))


def is_serial_name(name: str) -> bool:
    return bool(_SERIAL.search(name))


def names_a_subject(name: str) -> bool:
    """Whether it names a person or an account, and not a fact about one.

    >>> [names_a_subject(name) for name in ("Subject", "card_no", "id", "customer_age", "shop_id")]
    [True, True, True, False, False]
    """
    words = words_of(name)
    if words & _SUBJECTS:
        return words <= _SUBJECTS | _KEYS | _PERSONAL | {"address"}
    is_contact = bool(words & (_PERSONAL - {"id"})) and words <= _PERSONAL | _KEYS | {"address"}
    return is_contact or words in ({"id"}, {"full", "name"})


def may_name_an_owner(name: str) -> bool:
    """Whether it may be the key of a person, or of something that one person has.

    >>> [may_name_an_owner(name) for name in ("card1", "SK_ID_CURR", "card_type_code", "loan_amt")]
    [True, True, False, False]
    """
    words = {word for word in words_of(name) if not word.isdigit()}
    if not words or words & (_THINGS | _KEYED_THINGS | _CODES):
        return False
    if words <= _SUBJECTS | _OWNED | _KEYS:
        return True
    return bool(words & _set("id uuid guid hash") or (words & _KEYS and words & _SUBJECTS))


def names_a_party(name: str) -> bool:
    """Whether it says "name", and not of what."""
    words = words_of(name)
    return "name" in words and not words & (_THINGS | _KEYED_THINGS)


def is_bare_noun(name: str) -> bool:
    """Whether a subject's name lacks a word such as "id", so that it might mean something else."""
    return not words_of(name) & (_KEYS | _PERSONAL)


def names_a_thing(name: str) -> bool:
    """Whether it names a shop, a product or a place, and not a fact about one."""
    words = words_of(name)
    if is_id_name(name) and not words & _SUBJECTS:
        return bool(words & (_THINGS | _KEYED_THINGS | _POSTCODES))
    return bool(words & (_THINGS | _POSTCODES)) and words <= _THINGS | _CODES | _KEYS


def names_a_code(name: str) -> bool:
    words = words_of(name)
    amounts = _set("lines count size length population income rate share mean median distance")
    is_key = names_a_thing(name) and bool(words & _KEYS)
    return is_key or (bool(words & _CODES) and not words & amounts)


def names_a_key(name: str) -> bool:
    """Whether its numbers only name something, so that their sizes mean nothing.

    >>> [names_a_key(name) for name in ("CustomerID", "InvoiceNo", "zip", "number_of_orders")]
    [True, True, True, False]
    """
    words = words_of(name)
    is_counted = re.match(r"(?i)n[uor]", name)  # "num_order" may be how many there were
    is_serial = (
        not is_counted
        and len(words) == 2
        and bool(words & _KEYS)
        and bool(words & (_SUBJECTS | _OWNED | _EVENTS))
    )
    return is_id_name(name) or names_a_code(name) or is_serial


def names_a_postcode(name: str) -> bool:
    return bool(words_of(name) & _POSTCODES) or words_of(name) == {"post", "code"}


def measure_named(name: str) -> str | None:
    """The dimension of a name that is a plain measurement, with at most a unit beside it.

    >>> measure_named("Dose (mg)"), measure_named("days_late")
    ('dose', None)
    """
    words = words_of(name) - _UNITS
    return next((kind for kind, own in _MEASURES.items() if words and words <= own), None)


def has_dimension(name: str, dimension: str) -> bool:
    others = _set("duration delay") if dimension == "time" else frozenset()
    return bool(words_of(name) & (_MEASURES[dimension] | others))


def names_a_forerunner(name: str) -> bool:
    """Whether it names what is known before the outcome and may be very close to it."""
    return bool(
        words_of(name)
        & _set(
            "asking list listed listing quote quoted estimate estimated forecast budget planned "
            "scheduled sched previous prev prior baseline lag"
        )
    )


def names_a_birth(name: str) -> bool:
    return bool(words_of(name) & _BIRTHS)


def claim_to_date_cases(name: str) -> int:
    """How strongly it says when a case happened: 3 or 2 if it does, 1 if it may, 0 if it is silent.

    It is `SEQUEL` for a date that follows the case's own, and else `NOT_THE_CASE`.

    >>> [claim_to_date_cases(name) for name in ("issue_d", "date", "opened", "x", "due_date")]
    [3, 2, 1, 0, -1]
    """
    words = words_of(name)
    is_first_instalment = "first" in words and words & _set("payment pay pymnt instalment")
    if words & _SEQUELS or is_first_instalment:
        return SEQUEL
    if words & _OTHER_DATES:
        return NOT_THE_CASE
    if words & _EVENTS:
        return 3
    if words & _BEGINNINGS:
        return 1
    return 2 if words & (_MOMENTS | _PERIOD_WORDS - {"wave", "step"}) else 0


def period_named(name: str) -> str | None:
    """The period that a column of numbers may count, or "date" if it may hold moments.

    >>> period_named("WEEK"), period_named("issue_year"), period_named("year_built")
    ('week', 'year', None)
    """
    words = words_of(name) - _set("of no nr num number index id unix epoch utc ms")
    is_event = bool(words & _EVENTS)
    words -= _EVENTS
    if words & _PERIODS["year"]:
        words -= _YEAR_OF
    if words == {"year", "month"}:
        return "month"
    for period, own in _PERIODS.items():
        if words and words <= own:
            return period
    return "date" if (words or is_event) and words <= _MOMENTS else None


def period_among(name: str) -> str | None:
    """The period that it numbers, whatever happened then. A span, as in "days late", is none.

    >>> period_among("closed_month"), period_among("months_open"), period_among("year_built")
    ('month', None, None)
    """
    words = words_of(name)
    if words & (_BIRTHS | _set("per of built construction founded manufactured model")):
        return None
    return next((period for period, own in _PERIODS.items() if words & own), None)


def names_a_beginning(name: str) -> bool:
    """Whether a date is that of a subject's birth or arrival, which come before its cases."""
    return bool(
        words_of(name) & (_BIRTHS | _BEGINNINGS | _set("since first built founded created"))
    )


def names_a_moment(name: str) -> bool:
    return bool(words_of(name) & _MOMENTS)


def names_a_repayment(name: str) -> bool:
    """Whether it may name what has been paid of the case's own debt, or is still to pay.

    >>> [names_a_repayment(name) for name in ("Paid Total", "total_rec_int", "prior_loans_paid")]
    [True, True, False]
    """
    words = words_of(name)
    is_received = {"total", "rec"} <= words  # "rec" alone may be a record
    return bool(words & _REPAYMENTS or is_received) and not words & _BEFOREHAND


def names_a_balance(name: str) -> bool:
    return bool(words_of(name) & _set("balance bal outstanding remaining unpaid upb"))


def names_a_principal(name: str) -> bool:
    """Whether it may name the amount that was lent or billed."""
    is_amount = words_of(name) & _set("amount amnt amt principal lent")
    return bool(is_amount) and not names_a_repayment(name) and not names_a_balance(name)


def names_a_loss(name: str) -> bool:
    """Whether it names money that is lost or won back once a case has gone wrong."""
    words = words_of(name)
    if words & _BEFOREHAND or "last" in words:
        return False
    afterwards = _set("loss recovery recoveries chargeback chargeoff writeoff lgd")
    return bool(words & afterwards or ("off" in words and words & _set("charge charged write")))


def trait_named(name: str) -> str | None:
    """The personal trait that it names, of those that the law often protects.

    >>> trait_named("applicant_gender"), trait_named("vehicle_age")
    ('sex', None)
    """
    words = words_of(name)
    if words & _OBJECTS:
        return None
    if "country" in words and words & _set("birth origin"):
        return "nationality"
    return next((trait for trait, own in _TRAITS.items() if words & own), None)


def may_be_negative(name: str) -> bool:
    return bool(
        words_of(name)
        & _set(
            "profit return returns gain loss net change diff difference pnl margin balance roi "
            "payoff growth delta result earnings reward value outcome"
        )
    )


def may_be_catastrophic(name: str) -> bool:
    return bool(words_of(name) & _set("claim claims loss losses damage damages payout severity"))
