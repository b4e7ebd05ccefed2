"""The Markdown report, and what an exploration's pages say of runs that recovered."""

import io

import attrs
from markdown_it import MarkdownIt

from harness.explore.summary import Summary
from harness.report import exploration, markdown, page, terminal
from tests.core.test_obligations import unknown_weights
from tests.core.test_resumes import Learner, parts_at, struck

CONTROL = Learner().learn(40)


def test_it_opens_with_the_answer_and_has_the_command_that_repeats_a_finding():
    result = struck(CONTROL, expect=["recovered"]).restart(16, parts_at(16, optimizer=0)).learn(20)

    text = markdown.as_markdown([result.result])

    assert text.startswith("# Training did not survive: 1 regressed\n")
    assert f"```sh\n{result.result.repeat}\n```" in text


def test_users_text_stays_text():
    odd = "``` <b>bold</b> [link](x) `a`\n```\n# heading"
    result = struck(CONTROL).restart(16, parts_at(16, optimizer=0)).learn(20).result

    text = markdown.as_markdown([attrs.evolve(result, name=odd, reason=odd, repeat=odd)])

    html = MarkdownIt().render(text)
    assert html.count("&lt;b&gt;bold") == 3
    assert [tag for tag in ("<b>", "<a ", "<h1>heading") if tag in html] == []


def test_a_run_that_was_checked_does_not_hide_one_that_was_not():
    whole = attrs.evolve(struck(CONTROL).restart(16).learn(20).result, name="whole")
    unseen = unknown_weights(CONTROL, allow_unchecked=["learning"]).result
    results, summary = [whole, attrs.evolve(unseen, name="unseen")], Summary([], [], {}, "")

    exploration.show(terminal.console(shown := io.StringIO()), summary, results)

    pages = shown.getvalue(), markdown.as_markdown(results, summary), page.as_html(results, summary)
    for each in pages:
        assert " ".join(each.split()).count("owed and not checked: learning") == 1
