"""How --help is laid out. The manual's page of commands is made from the same parts."""

from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption


class Command(TyperCommand):
    """Its function's docstring is a line of summary, then examples that are printed as they are."""

    @property
    def summary(self) -> str:
        return str(self.help).splitlines()[0]

    @property
    def examples(self) -> list[str]:
        return str(self.help).splitlines()[2:]

    @property
    def usage(self) -> list[str]:
        arguments = [str(p.metavar) for p in self.params if isinstance(p, TyperArgument)]
        needed = [p for p in self.params if isinstance(p, TyperOption) and p.required]
        return [*arguments, *(f"{min(p.opts, key=len)} {p.metavar}" for p in needed), "[OPTIONS]"]

    @property
    def sections(self) -> dict[str, list[tuple[str, str]]]:
        """Under each title, how its parameters are written and what they mean."""
        sections = defaultdict(list)
        for parameter in self.params:
            assert isinstance(parameter, TyperArgument | TyperOption)
            title = parameter.rich_help_panel or f"{parameter.param_type_name.title()}s"
            sections[title].append((_spelling(parameter), _meaning(parameter)))
        return sections

    def get_short_help_str(self, limit: int = 0) -> str:
        return self.summary

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return self.usage

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        formatter.write_text(self.summary)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in self.examples))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, rows in self.sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _spelling(parameter: TyperArgument | TyperOption) -> str:
    if isinstance(parameter, TyperArgument):
        return str(parameter.metavar)
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar}"


def _meaning(parameter: TyperArgument | TyperOption) -> str:
    unstated = parameter.default is None or isinstance(parameter.default, bool)
    return str(parameter.help) + ("" if unstated else f" Default: {parameter.default}.")
