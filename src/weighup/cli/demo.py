"""weighup demo"""

from typing import Annotated

from typer import Argument, Option


def demo(
    name: Annotated[str, Argument(metavar="[NAME]", help="cancer or mailing.")] = "cancer",
    out: Annotated[str, Option(metavar="DIR", help="The folder for its files.")] = "weighup-demo",
) -> None:
    """Run an example, and leave its files for you to edit."""
    import shlex

    import weighup as wu
    from weighup.advisor import sentences
    from weighup.advisor.deciding.tally import Tally
    from weighup.cli import output, printing
    from weighup.data.write import write_table
    from weighup.tasks.demo import lay_out

    example = lay_out(name, out)
    printing.say([*example.story, ""])
    advisor = wu.fit(example.past, example.target, example.costs, action=example.action)
    with example.result("model.weighup") as model:
        wu.save(advisor, model)
    with example.result("report.html") as page:
        wu.report(advisor, page)
    printing.say([*sentences.of_fit(advisor.summary), ""])
    advice = advisor.advise(example.new, reasons=2)
    with example.result("decisions.csv") as decisions:
        write_table(advice.table, decisions)
    printing.say([*Tally.of(advice.decision).sentences(), "One case for each action:"])
    labels = advisor.outcome.labels
    belief = f"p_{labels[advisor.outcome.focus]}" if labels else "mean"
    output.show(
        advice.table.unique("action", keep="first")
        .sort(belief)
        .select(*advisor.ids, "action", belief, "reasons")
    )
    roles = ["--target", example.target, *(["--action", example.action] if example.action else [])]
    commands = [
        ["fit", example.past, *roles, "--costs", example.costs, "--out", model],
        ["decide", model, example.new],
    ]
    printing.say(
        [
            "",
            f"Open {page} for the report, and {decisions} for every decision.",
            f"Then edit {example.costs} and run:",
        ]
    )
    printing.say([f"  weighup {shlex.join(map(str, command))}" for command in commands])
