"""State trees of any size. Each function returns how many states it wrote."""

from .controller import Controller

MANY_STATES = """\
{%- for number in range(COUNT) %}
/srv/many/{{ number }}.conf:
  file.managed:
    - source: salt://many.j2
    - template: jinja
    - makedirs: True
    - context:
        number: {{ number }}
{%- if number %}
    - require:
      - file: /srv/many/{{ number // 2 }}.conf
{%- endif %}
{%- endfor %}
"""

INLINE_STATES = """\
{%- for number in range(COUNT) %}
/srv/many/{{ number }}.conf:
  file.managed:
    - contents: number = {{ number }}
    - makedirs: True
{%- endfor %}
"""


def inline_states(control: Controller, count: int) -> int:
    """`many` has files in /srv/many, each with its text in the state."""
    control.write("salt/many.sls", INLINE_STATES.replace("COUNT", str(count)))
    return count


def many_states(control: Controller, count: int) -> int:
    """`many` has templated files in /srv/many, each requiring an earlier one."""
    control.write("salt/many.j2", "number = {{ number }}\n")
    control.write("salt/many.sls", MANY_STATES.replace("COUNT", str(count)))
    return count


def many_files(control: Controller, count: int) -> int:
    """`many` is one `file.recurse` into /srv/many, with 100 files to a folder."""
    for number in range(count):
        text = f"number = {number}\n"
        control.write(f"salt/files/{number // 100}/{number}.conf", text)
    control.write(
        "salt/many.sls", "/srv/many:\n  file.recurse:\n    - source: salt://files\n"
    )
    return 1
