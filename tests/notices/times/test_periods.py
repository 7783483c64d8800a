import pytest

from tests.notices.rules.examples import clock, context
from tocsin.notices.reader import Part
from tocsin.notices.rules.builtin import BuiltinReader

FRAMES = {"en": "Mill Lane is closed {}.", "bg": "Ул. Воденица се затваря {}"}

# Published on Monday 2 March 2026. After the words: the first start, the last end, and how many periods.
SPELLINGS = """
en | on 12 March | 03-12 00:00 | 03-13 00:00 | 1
en | on March 12th, 2027 | 2027-03-12 00:00 | 2027-03-13 00:00 | 1
en | on the 12th of March from 9 to 5 | 03-12 09:00 | 03-12 17:00 | 1
en | 12-Mar-2026 09:00-17:00 | 03-12 09:00 | 03-12 17:00 | 1
en | 12-Mar-26 09:00-17:00 | 03-12 09:00 | 03-12 17:00 | 1
en | 2026/03/12 9:00 - 17:00 | 03-12 09:00 | 03-12 17:00 | 1
en | from 2026-03-12T09:00 to 2026-03-13T17:00 | 03-12 09:00 | 03-13 17:00 | 1
en | from 2026-03-12T13:00:00Z to 2026-03-12T21:00:00Z | 03-12 09:00 | 03-12 17:00 | 1
en | on 3/12 from 9-11am | 03-12 09:00 | 03-12 11:00 | 1
en | on 3/12 from 11-1pm | 03-12 11:00 | 03-12 13:00 | 1
en | on 3/12 from 1-4pm | 03-12 13:00 | 03-12 16:00 | 1
en | on 3/12 from 10-2am | 03-12 22:00 | 03-13 02:00 | 1
en | on 3/12 from 9am to 5 | 03-12 09:00 | 03-12 17:00 | 1
en | on 3/12 from 12 to 4 | 03-12 12:00 | 03-12 16:00 | 1
en | on 3/12 from 12 am to 12 pm | 03-12 00:00 | 03-12 12:00 | 1
en | on 3/12 from 8:00 to 12:30 | 03-12 08:00 | 03-12 12:30 | 1
en | on 3/12 from 22:00 to 5:00 | 03-12 22:00 | 03-13 05:00 | 1
en | on 3/12 from 12 noon to 12 midnight | 03-12 12:00 | 03-13 00:00 | 1
en | on 3/12 from 18:00 to 00:00 | 03-12 18:00 | 03-13 00:00 | 1
en | on 3/12 from 6 pm to 12 am | 03-12 18:00 | 03-13 00:00 | 1
en | on 3/12 from 12:01 a.m. to 11:59 p.m. | 03-12 00:01 | 03-12 23:59 | 1
en | on 3/12 from nine to five | 03-12 09:00 | 03-12 17:00 | 1
en | on 3/12 from 7 o'clock until 11 o'clock | 03-12 07:00 | 03-12 11:00 | 1
en | on 3/12 between 8 and 10 in the evening | 03-12 20:00 | 03-12 22:00 | 1
en | on 3/12 between the hours of 8 A.M. and 4 P.M. | 03-12 08:00 | 03-12 16:00 | 1
en | on 3/12 from 8h to 17h30 | 03-12 08:00 | 03-12 17:30 | 1
en | on 3/12, 9am-12pm and 1pm-4pm | 03-12 09:00 | 03-12 16:00 | 2
en | 9am-12pm and 1pm-4pm on 3/12 | 03-12 09:00 | 03-12 16:00 | 2
en | March 12, 9-11 | 03-12 09:00 | 03-12 11:00 | 1
en | March 12 - 9am to 5pm | 03-12 09:00 | 03-12 17:00 | 1
en | March 12, 9 - 5 pm | 03-12 09:00 | 03-12 17:00 | 1
en | 9 to 5 March 12 | 03-12 09:00 | 03-12 17:00 | 1
en | from 9 to 5 on 12 March | 03-12 09:00 | 03-12 17:00 | 1
en | from 9 to 12 March | 03-09 00:00 | 03-13 00:00 | 1
en | between 9 and 12 March | 03-09 00:00 | 03-13 00:00 | 1
en | between March 9 and March 12, 8am-4pm | 03-09 08:00 | 03-12 16:00 | 4
en | March 9-12, 2026, 8am-4pm | 03-09 08:00 | 03-12 16:00 | 4
en | March 9, 11 and 13 | 03-09 00:00 | 03-14 00:00 | 3
en | March 9-10 and 16-17 | 03-09 00:00 | 03-18 00:00 | 2
en | March 30 - April 2 | 03-30 00:00 | 04-03 00:00 | 1
en | 3/30-4/2 | 03-30 00:00 | 04-03 00:00 | 1
en | 3/9 - 3/11, 7am - 3pm | 03-09 07:00 | 03-11 15:00 | 3
en | from 28 December to 3 January 2027 | 12-28 00:00 | 2027-01-04 00:00 | 1
en | Mon 9 - Wed 11 March | 03-09 00:00 | 03-12 00:00 | 1
en | Saturday and Sunday, March 14 and 15, 8am-4pm | 03-14 08:00 | 03-15 16:00 | 2
en | Saturday, March 14, and Sunday, March 15, from 8am to 4pm | 03-14 08:00 | 03-15 16:00 | 2
en | Monday, March 9, through Wednesday, March 11 | 03-09 00:00 | 03-12 00:00 | 1
en | Monday to Wednesday, 9-11 March | 03-09 00:00 | 03-12 00:00 | 3
en | 14 March (Saturday), 8am-4pm | 03-14 08:00 | 03-14 16:00 | 1
en | from 7 a.m. Monday, March 9, to 5 p.m. Friday, March 13 | 03-09 07:00 | 03-13 17:00 | 1
en | from Monday, March 9, at 7 a.m., until Friday, March 13, at 5 p.m. | 03-09 07:00 | 03-13 17:00 | 1
en | from March 9 at 7am to March 13 | 03-09 07:00 | 03-14 00:00 | 1
en | from March 9 until 5pm on March 13 | 03-09 00:00 | 03-13 17:00 | 1
en | from March 9 to March 13 at 5pm | 03-09 00:00 | 03-13 17:00 | 1
en | Fri 10pm - Mon 5am | 03-06 22:00 | 03-09 05:00 | 1
en | Friday 10pm to 5am Saturday | 03-06 22:00 | 03-07 05:00 | 1
en | on Friday from 10pm until 5am on Monday | 03-06 22:00 | 03-09 05:00 | 1
en | from 8am Friday to midnight Sunday | 03-06 08:00 | 03-09 00:00 | 1
en | from midnight tonight until 5am | 03-03 00:00 | 03-03 05:00 | 1
en | tonight from 10 to 5 | 03-02 22:00 | 03-03 05:00 | 1
en | tonight from 1am to 4am | 03-03 01:00 | 03-03 04:00 | 1
en | tomorrow night, 9pm-5am | 03-03 21:00 | 03-04 05:00 | 1
en | tomorrow (Tuesday 3 March) 9-5 | 03-03 09:00 | 03-03 17:00 | 1
en | tomorrow, Tuesday, from 9 to 5 | 03-03 09:00 | 03-03 17:00 | 1
en | today and tomorrow | 03-02 00:00 | 03-04 00:00 | 2
en | the day after tomorrow | 03-04 00:00 | 03-05 00:00 | 1
en | on Monday from 9 to 5 | 03-02 09:00 | 03-02 17:00 | 1
en | Tuesday and Thursday, 9 to 5 | 03-03 09:00 | 03-05 17:00 | 2
en | Friday through Monday | 03-06 00:00 | 03-10 00:00 | 1
en | on Tuesday next week | 03-10 00:00 | 03-11 00:00 | 1
en | next week, Tuesday to Thursday, 9-5 | 03-10 09:00 | 03-12 17:00 | 3
en | all next week | 03-09 00:00 | 03-16 00:00 | 1
en | next weekend | 03-14 00:00 | 03-16 00:00 | 1
en | this weekend, 8am-6pm | 03-07 08:00 | 03-08 18:00 | 2
en | over the weekend of 21 March | 03-21 00:00 | 03-23 00:00 | 1
en | over the weekend of March 21-22 | 03-21 00:00 | 03-23 00:00 | 1
en | on the night of 11/12 March, 22:00-05:00 | 03-11 22:00 | 03-12 05:00 | 1
en | on the nights of March 11 and 12, 22:00-05:00 | 03-11 22:00 | 03-13 05:00 | 2
en | 9 p.m. to 5 a.m. nightly from March 9 through March 11 | 03-09 21:00 | 03-12 05:00 | 3
en | daily from 9 to 4, March 9 to 11 | 03-09 09:00 | 03-11 16:00 | 3
en | from 9am to 4pm each day until Friday | 03-02 09:00 | 03-06 16:00 | 5
en | weekdays 9am-4pm from March 9 for two weeks | 03-09 09:00 | 03-20 16:00 | 10
en | Monday to Friday, 9am-4pm, from March 9 until March 20 | 03-09 09:00 | 03-20 16:00 | 10
en | from March 9 to March 20, Monday to Friday, 9am-4pm | 03-09 09:00 | 03-20 16:00 | 10
en | Saturdays and Sundays in May, 10am-6pm | 05-02 10:00 | 05-31 18:00 | 10
en | March 9-13, 9am-4pm, except March 11 | 03-09 09:00 | 03-13 16:00 | 4
en | March 9-13, 24 hours a day | 03-09 00:00 | 03-14 00:00 | 1
en | for five working days from Thursday, 8am-4pm | 03-05 08:00 | 03-11 16:00 | 5
en | for a week from March 9 | 03-09 00:00 | 03-16 00:00 | 1
en | for two months from March 9 | 03-09 00:00 | 05-09 00:00 | 1
en | on March 9 from 8am for 2.5 hours | 03-09 08:00 | 03-09 10:30 | 1
en | on March 9 from 8am for two and a half hours | 03-09 08:00 | 03-09 10:30 | 1
en | on March 9 from 8am for 3-4 hours | 03-09 08:00 | 03-09 12:00 | 1
en | on March 9 at 8am for an hour | 03-09 08:00 | 03-09 09:00 | 1
en | on March 9 at 8am for 2 hours 30 minutes | 03-09 08:00 | 03-09 10:30 | 1
en | on March 9 at 8am (4 hours) | 03-09 08:00 | 03-09 12:00 | 1
en | on March 9 for a few hours | 03-09 00:00 | 03-10 00:00 | 1
en | on March 9 for up to 2 hours between 9am and 5pm | 03-09 09:00 | 03-09 17:00 | 1
en | for the next two hours | 03-02 08:00 | 03-02 10:00 | 1
en | from March 7 at 10pm for 6 hours | 03-07 22:00 | 03-08 05:00 | 1
en | from March 9 | 03-09 00:00 | open | 1
en | on March 9 at 8am | 03-09 08:00 | open | 1
en | since Friday | 02-27 00:00 | open | 1
en | until 5 | 03-02 08:00 | 03-02 17:00 | 1
en | until noon tomorrow | 03-02 08:00 | 03-03 12:00 | 1
en | from March 9 until the end of April | 03-09 00:00 | 05-01 00:00 | 1
en | from April to June | 04-01 00:00 | 07-01 00:00 | 1
en | for the rest of the day | 03-02 08:00 | 03-03 00:00 | 1
en | on March 9 from 6pm for the rest of the day | 03-09 18:00 | 03-10 00:00 | 1
en | on March 9 from 10 p.m. to 5 a.m. (March 10) | 03-09 22:00 | 03-10 05:00 | 1
en | on March 9 (8am-noon) and March 11 (1-5pm) | 03-09 08:00 | 03-11 17:00 | 2
en | 8am-noon on Monday 9 March and 1-5pm on Wednesday 11 March | 03-09 08:00 | 03-11 17:00 | 2
en | on March 9 from 8am to noon, and again on March 16 | 03-09 08:00 | 03-16 12:00 | 2
bg | на 12.03.2026г. от 9:00ч. до 17:00ч. | 03-12 09:00 | 03-12 17:00 | 1
bg | на 12. 03. 2026 г. от 9 до 17 ч. | 03-12 09:00 | 03-12 17:00 | 1
bg | на 03/04/2026 | 04-03 00:00 | 04-04 00:00 | 1
bg | на 12.03 от 10.05 до 11.10 ч. | 03-12 10:05 | 03-12 11:10 | 1
bg | на 12.03 от 9.00 до 12.00 | 03-12 09:00 | 03-12 12:00 | 1
bg | на 12.03, 9-17 ч. | 03-12 09:00 | 03-12 17:00 | 1
bg | на 12 март от 2 до 4 ч. | 03-12 02:00 | 03-12 04:00 | 1
bg | на 12 март от 2 до 4 следобед | 03-12 14:00 | 03-12 16:00 | 1
bg | на 12 март от 10 до 6 ч. | 03-12 10:00 | 03-12 18:00 | 1
bg | на 12 март от 8 до обяд | 03-12 08:00 | 03-12 12:00 | 1
bg | 12-14.03.2026 г. | 03-12 00:00 | 03-15 00:00 | 1
bg | 12.03-14.03.2026 г. | 03-12 00:00 | 03-15 00:00 | 1
bg | от 12.03. до 14.03.2026 г. вкл. | 03-12 00:00 | 03-15 00:00 | 1
bg | от 30 март до 2 април 2026 година | 03-30 00:00 | 04-03 00:00 | 1
bg | от 12.03.2026 г., 08:00 ч., до 14.03.2026 г., 18:00 ч. | 03-12 08:00 | 03-14 18:00 | 1
bg | от 08:00 ч. на 12 март (четвъртък) до 18:00 ч. на 14 март (събота) | 03-12 08:00 | 03-14 18:00 | 1
bg | на 12 март от 22:00 ч. до 05:00 ч. на 13 март | 03-12 22:00 | 03-13 05:00 | 1
bg | от 12 март от 8 ч. до 14 март до 18 ч. | 03-12 08:00 | 03-14 18:00 | 1
bg | на 14 и 15 март (събота и неделя) от 8 до 18 ч. | 03-14 08:00 | 03-15 18:00 | 2
bg | в събота и неделя, 14 и 15 март | 03-14 00:00 | 03-16 00:00 | 2
bg | от понеделник до петък, 9-13 март, от 8 до 17 ч. | 03-09 08:00 | 03-13 17:00 | 5
bg | от 9 до 20 март, без събота и неделя, от 8 до 17 ч. | 03-09 08:00 | 03-20 17:00 | 10
bg | утре, 3 март, от 9 до 17 ч. | 03-03 09:00 | 03-03 17:00 | 1
bg | във вторник срещу сряда от 23 до 5 ч. | 03-03 23:00 | 03-04 05:00 | 1
bg | следващия вторник | 03-10 00:00 | 03-11 00:00 | 1
bg | на 12 март от 9 ч. за два часа и половина | 03-12 09:00 | 03-12 11:30 | 1
bg | за 48 часа от 9 ч. на 12 март | 03-12 09:00 | 03-14 09:00 | 1
bg | за три дни от 12 март | 03-12 00:00 | 03-15 00:00 | 1
bg | от 12 март до края на месеца | 03-12 00:00 | 04-01 00:00 | 1
bg | от 12 март до края на април | 03-12 00:00 | 05-01 00:00 | 1
bg | на 12 март от 18 ч. до края на деня | 03-12 18:00 | 03-13 00:00 | 1
bg | от 7 ч. до приключване на събитието на 12.03.2026 г. | 03-12 07:00 | 03-13 00:00 | 1
"""


def extract(text, language="en", **others):
    return BuiltinReader().extract(Part(text=text), context(language, **others))


@pytest.mark.parametrize("row", SPELLINGS.strip().split("\n"))
def test_a_spelling_of_time(row):
    language, words, *expected = row.split(" | ")
    periods = extract(FRAMES[language].format(words), language).periods
    assert [clock(periods[0].start), clock(periods[-1].end), str(len(periods))] == expected
