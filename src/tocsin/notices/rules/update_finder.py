"""The search for a text's updates. A verb makes one only if it states a fact about the disruption itself."""

import re
from collections.abc import Iterator
from itertools import takewhile, zip_longest

from tocsin.language.phrases import Span
from tocsin.notices.rules.clauses import FINITE, VERBS, Clause, Word, Words, any_has, up_to
from tocsin.notices.rules.scan import AFFECTED, Scan
from tocsin.notices.rules.update import (
    Announcement,
    Subject,
    Update,
    denies,
    gives_only_a_last_day,
    implied_update,
    is_partial,
    is_same_place,
    is_side_effect,
    subject_of,
    update_of,
)
from tocsin.notices.times.tokens import Symbol

MAX_VERBS = 200  # of one text, since each update is applied to all of its places and times
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_FEW_WORDS = 2
_UPDATE_REACH = 3  # sentences after the one that opens with "Update"


class UpdateFinder:
    """The updates in one text.

    `found` holds them. `asides` are the spans that are about something else, or about what only might happen,
    and so must not be read as the notice's times or places. `earlier` is given if the text is a follow-up,
    and is what the notice before it announced. A follow-up needs no verb: "Until Friday" is an update.
    """

    def __init__(self, scan: Scan, earlier: Announcement | None = None) -> None:
        self._scan, self._layout, self._words = scan, scan.layout, Words(scan)
        self._is_follow_up = earlier is not None
        self._placed = {mention.sentence for mention in scan.mentions}
        self._timed = {stmt.sentence for stmt in scan.statements}
        self._dated = {stmt.sentence for stmt in scan.statements if stmt.days}
        self.found: list[Update] = []
        self.asides: list[Span] = []
        verbs = [word for word in self._words.phrases if word.has(*VERBS)]
        self._clauses = [self._clause(verb) for verb in verbs[:MAX_VERBS]]
        may_update = verbs or self.has("update", "continuing")
        self._announced = earlier if self._is_follow_up or not may_update else self.announcement()
        # With no other announcement, the first clause that names a place or a time is it.
        naming = [c for tag in ("place", "time") for c in self._clauses if any_has(c.core, tag)]
        opening = naming[0] if naming and not self._announced else None
        if opening:
            self._read(opening)
            self._announced = Announcement.of(opening.core)
        for clause in self._clauses:
            if clause is not opening:
                self._read(clause)
        self.found += (Update(kind="unclear", span=(v.start, v.end)) for v in verbs[MAX_VERBS:][:1])
        with_verbs = {self._layout.index(verb.start) for verb in verbs}
        for index in self._sentences_with_new_times() - with_verbs:
            self._read_implied(self._sentence(index))
        understood = with_verbs | {self._layout.index(update.span[0]) for update in self.found}
        timed = {stmt.sentence for stmt in scan.statements if stmt.days or stmt.clocks}
        is_added_to = self._is_follow_up or (self.has("update") and len(timed) > 1)
        unused_times = timed if is_added_to and not self.found else set()
        for index in sorted((self._sentences_with("hint") | unused_times) - understood)[:MAX_VERBS]:
            self._report_hint(index)
        self.found = list(self._joined(sorted(self.found, key=lambda update: update.span)))

    def has(self, *tags: str) -> bool:
        """Return whether the text has a phrase with any of these tags of the pack's `[status]` table."""
        return any_has(self._words.phrases, *tags)

    def opens_with(self, *tags: str) -> bool:
        """Return whether the text begins with such a phrase."""
        first = self._words.phrases[:1]
        return any_has(first, *tags) and not self._scan.words(0, first[0].start)

    def says_it_goes_on(self) -> bool:
        """Return whether the text's only time is one like "remains closed through March 20"."""
        is_said = len(self._timed) == 1 and self._timed <= self._sentences_with("continuing", "prolonging")
        return is_said and gives_only_a_last_day(self._sentence(*self._timed))

    def announcement(self) -> Announcement | None:
        """Return what the title and the sentences with affected places announce, apart from their updates."""
        scan = self._scan
        updating = {w.start for clause in self._clauses if not clause.shares_subject for w in clause.words}
        placed = {mention.sentence for mention in scan.affected if mention.start not in updating}
        timed = {stmt.sentence for stmt in scan.statements if stmt.start not in updating}
        topical = {self._layout.index(cue.start) for cue in scan.topics.all if cue.start not in updating}
        if not scan.affected:
            placed = timed & topical or (topical if timed else set())  # it is city-wide, or its place unknown
        if not placed:
            return None
        words = (word for index in sorted(placed | {0})[:MAX_VERBS] for word in self._sentence(index))
        announced = Announcement.of([word for word in words if word.start not in updating])
        return announced if announced.topics or timed else None  # "Residents of Oak Street:" is not enough

    def _sentence(self, index: int) -> list[Word]:
        """Return a sentence's words, with those of the list under "These closures are cancelled:"."""
        sentences = self._layout.sentences
        end = sentences[index].end
        words = self._words.between(sentences[index].start, end)
        if self._scan.text[end - 1] == ":" and any_has(words, *VERBS):
            items = list(takewhile(lambda item: item.is_item, sentences[index + 1 : index + MAX_VERBS]))
            listed = self._words.between(end, items[-1].end if items else end)
            if not any_has(listed, *VERBS):
                return words + [word for word in listed if not word.has("mark")]
        return words

    def _sentences_with(self, *tags: str) -> set[int]:
        return {self._layout.index(word.start) for word in self._words.phrases if word.has(*tags)}

    def _is_later_news(self, index: int) -> bool:
        """Return whether a sentence is in a follow-up, or on a line that opens with "Update"."""
        if self._is_follow_up or any_has(self._sentence(index)[:2], "update"):
            return True
        earlier = [n for n in range(index - _UPDATE_REACH, index) if self._layout.same_line(index, n)]
        is_the_notice = not self._placed.isdisjoint([*earlier, index])
        return not is_the_notice and any(any_has(self._sentence(n)[:2], "update") for n in earlier)

    def _is_whole_line(self, index: int) -> bool:
        return not (self._layout.same_line(index, index - 1) or self._layout.same_line(index, index + 1))

    def _is_of_own_places(self, words: list[Word]) -> bool:
        """Return whether the words name no place, or one that the notice announces."""
        named = [word.mention.place for word in words if word.mention]
        own, language = self._announced.places if self._announced else (), self._scan.language
        return not (named and own) or any(is_same_place(a, b, language) for a in named for b in own)

    def _report_hint(self, index: int) -> None:
        """Send later news to review if it has an unused time, or a word such as "again"."""
        words = self._sentence(index)
        is_of_it = any_has(words, "itself", "road", "supply", "place") or len(words) <= _FEW_WORDS
        is_conditional = any(word.has("modal", "condition") and not word.has("limit") for word in words)
        is_the_notice = not self._is_follow_up and self._placed == {index}
        is_harmless = is_conditional or is_the_notice or any_has(words, "other", "continuing", "also")
        is_short_line = len(words) <= _FEW_WORDS and self._is_whole_line(index)
        is_label = is_short_line and all(word.has("hint", "road", "itself") for word in words)  # "Road open"
        is_news = is_label or self._is_later_news(index)
        if is_news and is_of_it and not is_harmless and self._is_of_own_places(words):
            self.found.append(Update(kind="unclear", span=(words[0].start, words[-1].end)))

    def _clause(self, verb: Word) -> Clause:
        sentence = self._sentence(self._layout.index(verb.start))
        return Clause(sentence, sentence.index(verb))

    def _index(self, clause: Clause) -> int:
        return self._layout.index(clause.verb.start)

    def _end_index(self, update: Update) -> int:
        return self._layout.index(update.span[1] - 1)

    def _read(self, clause: Clause) -> None:
        """Keep a clause as an update, set it aside or pass over it."""
        index = self._index(clause)
        sentence = self._layout.sentences[index]
        is_question = self._scan.text[sentence.start : sentence.end].rstrip().endswith("?")
        # Neither "postponed from May 3" nor "work postponed for rain is done the next day" dates the notice.
        is_rule = self._announced and any_has(clause.after, "modal", "weather")
        if clause.is_descriptive and (is_rule or any_has(clause.after[:1], "origin")):
            self._set_aside(clause, with_subject=False)
        if clause.is_negated or clause.is_descriptive:
            return
        if clause.is_ending and (is_question or not self._is_over(clause)):
            is_later = self._is_follow_up or (self._dated - {index} and self._is_later_news(index))
            if is_later and not is_question:  # "it will be back on by six" gives a new end
                self._read_implied(clause.words)
        elif not (update := update_of(clause, self._is_banner(clause))):
            return
        elif self._is_banner(clause):
            self.found.append(update)
        elif self._is_past_occasion(clause):
            self._set_aside(clause, with_subject=True)
        elif is_question or clause.is_hypothetical or self._continues_condition(clause, update):
            self._set_aside(clause, with_subject=False)
        elif clause.promises_a_date:
            self._read_promise(clause, update)
        elif clause.verb.has("denial") and not any_has(clause.core, "after_all"):
            self._read_denial(clause, update)
        else:
            self._accept_or_doubt(clause, update)

    def _read_promise(self, clause: Clause, update: Update) -> None:
        """Read "a new date will be announced", which is said of whatever was called off just before."""
        index = self._index(clause)
        earlier = [*(self._sentence(index - 1) if index else []), *clause.preceding, *clause.before]
        verbs = [word for word in earlier if word.has(*VERBS)]
        accepted = [each.span for each in self.found if each.kind != "unclear" or each.is_later]
        is_of_it = any(start <= verb.start < end for verb in verbs for start, end in accepted)
        if is_of_it or not (verbs or any_has(clause.core, "other")):
            self.found.append(update)
        else:
            self._set_aside(clause, with_subject=False)

    def _read_denial(self, clause: Clause, update: Update) -> None:
        """Read "is open" or "will not be closed", which mostly tell what a notice spares."""
        announced, index = self._announced, self._index(clause)
        if announced is None:
            if update.days or not clause.verb.has("reassurance"):
                self._accept_or_doubt(clause, update)
            return
        if not (denies(clause, announced) and self._is_of_own_places(clause.core)):
            return
        content = [*clause.subject, *(w for w in clause.core if w.is_content and w.start > clause.verb.start)]
        is_qualified = not all(word.has("itself", "road", "supply", "pronoun", "now") for word in content)
        if self._is_later_news(index):
            self._accept_or_doubt(clause, update, is_qualified)
        elif not is_qualified:
            is_reassurance = clause.is_ending or clause.verb.has("reassurance")
            is_one_day = update.days and not (update.places or is_reassurance)
            is_apart = update.days or clause.is_ending or self._is_whole_line(index)
            if is_one_day or (is_apart and not announced.is_of_part_of_street):
                self._accept_or_doubt(clause, update)

    def _continues_condition(self, clause: Clause, update: Update) -> bool:
        """Recognise the second sentence of "Rain may stop it. A new date will be set"."""
        if update.kind != "postponed" or not (clause.is_future or clause.promises_a_date):
            return False
        before = self._neighbouring_sentence(clause, -1)
        return any_has(before, "modal", "condition") and not any_has(before, "perfect")

    def _accept_or_doubt(self, clause: Clause, update: Update, is_qualified: bool = False) -> None:
        """Keep an update of the disruption itself, set aside one of something else, and doubt the rest."""
        subject = self._subject(clause)
        has_one_day = sum(bool(stmt.days) for stmt in update.days) == 1
        is_placed_in_time = has_one_day or update.new_times or update.ordinal is not None
        is_vague = is_partial(clause, self._announced) and not is_placed_in_time
        is_in_doubt = subject == "unknown" or is_vague or is_qualified or any_has(clause.core, "exception")
        is_later_news = self._is_later_news(self._index(clause))
        if subject == "other" or (is_in_doubt and clause.is_ending and not is_later_news):
            if self._announced is None and any_has(clause.core, "place"):
                return  # a bus that is cancelled on Oak Street is itself the disruption
            if not clause.is_ending or any_has(clause.subject, "other"):
                self._set_aside(clause, with_subject=not clause.is_ending)
            if subject == "other" and not (clause.shares_subject or self._is_of_own_places(clause.core)):
                # "Bus 15 on Elm Street is cancelled" does not close Elm Street.
                self.asides += ((word.start, word.end) for word in clause.core if word.mention)
        elif not (is_in_doubt or self._is_contradicted(clause, update)):
            self.found.append(update)
        elif update.kind != "reinstated":
            self.found.append(Update(kind="unclear", span=update.span))
            self._set_aside(clause, with_subject=True)

    def _subject(self, clause: Clause) -> Subject:
        if self._announced and any_has(clause.subject[-1:], "pronoun"):
            # An "it" stands for the subject of the clause or the sentence before.
            is_second = any_has(clause.preceding, *FINITE)
            words = clause.preceding if is_second else self._neighbouring_sentence(clause, -1)
            at = len(up_to(words, *FINITE))
            if at < len(words) and any_has(Clause(words, at).subject, "other"):
                return "other"
        return subject_of(clause, self._announced)

    def _neighbouring_sentence(self, clause: Clause, step: int) -> list[Word]:
        """Return the sentence before or after, if it is on the same line."""
        index = self._index(clause)
        return self._sentence(index + step) if self._layout.same_line(index, index + step) else []

    def _is_banner(self, clause: Clause) -> bool:
        """Return whether it is a label for the whole notice, such as "Cancelled:" in front of the title."""
        if not clause.is_label or self.has("reinstated"):
            return False
        index = self._index(clause)
        sentence = self._layout.sentences[index]
        is_above = min(self._scan.effects & self._placed, default=index) >= index
        is_title = is_above and sentence.is_heading and not any_has(clause.after, "place", "time")
        is_list = any(word.end > sentence.end for word in clause.after)
        is_consequence = any_has(clause.core, "consequence") and not any_has(clause.core, *FINITE)
        is_of_other = self._is_whole_line(index) and is_side_effect(clause, self._announced)
        return (is_title or index == 0) and not (is_list or is_consequence or is_of_other)

    def _is_past_occasion(self, clause: Clause) -> bool:
        """Return whether it tells of last year's event, or of an earlier attempt."""
        years = map(int, _YEAR.findall(self._scan.rest, clause.words[0].start, clause.words[-1].end))
        # "Had been" tells of the past only on this verb, and not in "which had been set for Monday".
        dating = [word for word in clause.core if not word.has(*FINITE) or word in clause.auxiliaries]
        is_old = any(year < self._scan.published.year for year in years) or any_has(dating, "long_ago")
        is_past = clause.is_past or not any_has(clause.auxiliaries, *FINITE)
        return self._announced is not None and is_past and (is_old or any_has(clause.before, "earlier_one"))

    def _is_over(self, clause: Clause) -> bool:
        """Return whether "reopened" is news. In "lanes are reopened by five" it is only the plan."""
        times = [word.statement for word in clause.core if word.statement]
        is_on_one_day = any(stmt.days for stmt in times) and not clause.auxiliaries  # "reopened Sunday night"
        is_habit = any(stmt.weekdays or (stmt.part and not is_on_one_day) for stmt in times)
        if clause.is_awaited or clause.is_hypothetical or is_habit:
            return False
        if clause.verb.has("completed") and not (clause.subject or any_has(clause.core, "earlier", "place")):
            words = [*clause.preceding, *clause.before, *clause.after, *clause.following]
            return len(words) <= _FEW_WORDS and not clause.is_label
        if clause.is_past:
            return True
        if any_has(clause.core, "now"):
            return not times or times[0].role == "start"  # and not "back to normal at two"
        is_present = any_has([*clause.auxiliaries, clause.verb], *FINITE)
        return not (is_present and (times or any_has(clause.after, "preposition")))

    def _is_contradicted(self, clause: Clause, update: Update) -> bool:
        """Return whether "the street remains closed" or the like follows a cancellation."""
        if update.kind not in ("cancelled", "postponed", "reopened") or update.days:
            return False
        for words in (clause.following, self._neighbouring_sentence(clause, 1)):
            lead = up_to(words, "continuing")
            is_elsewhere = update.places and any_has(words, "place", "variant", "partial")
            if len(lead) < len(words) and not (is_elsewhere or any_has(lead[-2:], "other")):
                return True
        return False

    def _set_aside(self, clause: Clause, with_subject: bool) -> None:
        """Keep the clause's times from being read as the disruption's, and its verb as a change of them."""
        with_subject &= not (clause.shares_subject or any_has(clause.before, "place"))
        times = [word for word in [*clause.before * with_subject, *clause.after] if word.statement]
        if times and not any(AFFECTED in word.topics for word in clause.after):
            self.asides += ((word.start, word.end) for word in [clause.verb, *times])

    def _read_implied(self, words: list[Word]) -> None:
        if update := implied_update(words):
            self.found.append(update)

    def _sentences_with_new_times(self) -> set[int]:
        """Return the sentences in which a time with no verb of change may be a new one."""
        timed, statements = self._timed, self._scan.statements
        if self._is_follow_up:
            return set(sorted(timed)[:MAX_VERBS])
        # "It is postponed. The work will take place on March 17", under the old date.
        put_off = [self._end_index(update) for update in self.found if update.kind == "postponed"]
        following = {index + 1 for index in put_off if timed and min(timed) <= index} & timed
        on_the_line = {index for index in following if self._layout.same_line(index, index - 1)}
        # "Work begins on March 17, not March 10", beside the notice itself.
        correcting = {stmt.sentence for stmt in statements if Symbol.FORMERLY in stmt.link}
        if len(timed) < 2:
            return on_the_line - self._placed
        labelled = {n + step for n in self._sentences_with("update") for step in range(_UPDATE_REACH + 1)}
        marked = sorted(timed & (labelled | self._sentences_with("now", "continuing")))[:MAX_VERBS]
        return ((on_the_line | correcting) - self._placed) | set(filter(self._is_added_time, marked))

    def _is_added_time(self, index: int) -> bool:
        """Return whether a sentence was added to give a new time, as "Now March 17" is."""
        words = self._sentence(index)
        is_only_now = any_has(words[:1], "now") and not any(w.is_content or w.mention for w in words)
        if is_only_now or not self._announced or any_has(words, "also") or not self._is_of_own_places(words):
            return is_only_now
        if not (self._dated - {index} and self._placed - {index}):
            return False  # it is the notice itself
        if self._is_later_news(index):
            return any_has(words, *FINITE)
        return self._is_whole_line(index) and any_has(words, "continuing") and gives_only_a_last_day(words)

    def _joined(self, updates: list[Update]) -> Iterator[Update]:
        """Make one move of "cancelled, and rescheduled for Friday"."""
        for update, following in zip_longest(updates, updates[1:]):
            if following and self._is_completed_by(update, following):
                following.span = min(update.span[0], following.span[0]), following.span[1]
                following.change_spans += update.change_spans
                following.places, following.days = update.places or following.places, update.days
                following.names, following.ordinal = update.names | following.names, update.ordinal
                following.is_later |= update.kind == "postponed"
            elif not (following and self._is_settled_by(update, following)):
                yield update

    def _is_settled_by(self, update: Update, following: Update) -> bool:
        """Return whether a doubt is moot, as in "crews finished and the road has reopened"."""
        is_over = following.kind in ("cancelled", "reopened") and not (following.places or following.days)
        is_same_sentence = self._end_index(update) == self._end_index(following)
        return update.kind == "unclear" and is_over and is_same_sentence

    def _is_completed_by(self, update: Update, following: Update) -> bool:
        """Return whether the following update says what becomes of the work that this one calls off."""
        is_open_question = update.kind == "unclear" and update.is_later  # "The work is delayed."
        if not (update.kind in ("cancelled", "postponed") or is_open_question):
            return False
        if following.kind not in ("moved", "postponed"):
            return False
        here, there = self._end_index(update), self._end_index(following)
        is_near = there - here <= 1 and (self._layout.same_line(here, there) or update.kind == "postponed")
        # A title or a first paragraph says "postponed", and the new date comes further down.
        is_near |= (update.kind, following.kind) == ("postponed", "moved") and not update.is_said_undated
        has_own_places = following.places and update.places and following.places != update.places
        return is_near and following.days in ([], update.days) and not has_own_places
