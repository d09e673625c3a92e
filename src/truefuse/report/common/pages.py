"""Self-contained HTML pages, in which users' text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("truefuse.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(template: str, **content: object) -> bytes:
    return _TEMPLATES.get_template(template).render(**content).encode()
