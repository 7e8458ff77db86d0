import pytest
from ansible_samples import RENDERED, rendered

from pinledger.core.findings import InputError
from pinledger.formats.jinja.branches import Undecidable
from pinledger.formats.shell.values import known


@pytest.mark.parametrize("template", RENDERED)
def test_template_renders_as_ansible_renders_it(template):
    text = rendered(template)
    assert (text.value, text.unknown) == (RENDERED[template], "")


@pytest.mark.parametrize(
    ("template", "word", "path", "line"),
    [
        ("-c {{ n }}", "4096", "vars.yml", 2),
        ("{{ share }}", "0.9", "vars.yml", 3),
        ("-c {{ n | int | string | quote }}", "4096", "vars.yml", 2),
        ("\n-c {{ missing | default(512) }}", "512", "t.j2", 2),
        ("{{ alias | join(' ') }}", "8192", "vars.yml", 19),
        ("{{ settings | to_nice_yaml }}", "2", "vars.yml", 20),
        ("{{ '--ctx=%s' | format(n) }}", "4096", "vars.yml", 2),
        ("{{ sentence.split()[2] ~ ' x' }}", "4096", "vars.yml", 2),
        ("{% macro f(v) %}-c {{ v }}{% endmacro %}{{ f(n) }}", "4096", "vars.yml", 2),
        ("a\r\n{%- if true %}\r\n -c 77{% endif %}", "77", "t.j2", 3),
    ],
)
def test_value_keeps_the_place_where_it_is_typed(template, word, path, line):
    text = rendered(template)
    at = text.value.index(word)
    span = text[at : at + len(word)].editable
    assert (span.path, span.line) == (path, line)


def test_computed_value_points_at_its_expression_and_cannot_be_edited():
    text = rendered("{{ twice }}")
    assert (text.value, text.span.text, text.editable) == ("8192", "{{ n * 2 }}", None)


@pytest.mark.parametrize(
    "expression",
    [
        "{{ missing }}",
        "{{ ansible_processor_vcpus | default(4) }}",
        "{{ ansible_facts.memtotal_mb // 2 }}",
        "{{ lookup('env', 'CTX') | default(1, true) | int }}",
        "{{ lookup('pipe', 'echo 1') }}",
        "{{ n | community.general.own }}",
        "{{ 1 if ansible_architecture == 'x86_64' else 2 }}",
        "{% if missing %}1{% endif %}",
        "{% if ansible_gpu is defined %}1{% else %}2{% endif %}",
        "{% if ansible_a and not ansible_b %}1{% endif %}",
        "{% if 'gpu' in hostvars %}1{% endif %}",
        "{% for card in ansible_cards %}1{% endfor %}",
        "{% for key, value in ansible_env.items() %}{{ key }}{% endfor %}",
        "{{ [ansible_a, 1] | max }}",
        "{{ ''.__class__.__mro__ }}",
        "{{ ('a' * 40 ~ '!') | regex_replace('(a+)+$', '') }}",
        "{{ '%999999999d' % 1 }}",
    ],
)
def test_what_is_not_known_stays_unknown(expression):
    text = rendered(f"--jinja -c {expression} --mlock")
    assert text.unknown and known(text).split() == ["--jinja", "-c", "--mlock"]


def test_unknown_part_survives_a_filter_that_copies_it():
    text = rendered("{{ ['-m', ansible_user_dir ~ '/m.gguf', '-c', n] | map('quote') | join(' ') }}")
    assert text.unknown and known(text) == "-m /m.gguf -c 4096"


def test_condition_that_changes_nothing_leaves_the_text_known():
    assert not rendered("{% if ansible_a %}1{% endif %}{% if not ansible_a %}1{% endif %}").unknown


def test_too_many_unknown_conditions_are_undecidable():
    with pytest.raises(Undecidable, match="too many conditions"):
        rendered("".join(f"{{% if ansible_{n} %}}{n}{{% endif %}}" for n in range(40)))


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ range(10 ** 12) | list }}",
        "{{ 'x' * 10 ** 12 }}",
        "{{ [[0] * 9999] * 9999 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a\nb' | indent(10 ** 12) }}",
        "{{ ('a' * 99999) | replace('a', 'a' * 99999) }}",
        "{% macro f() %}{{ f() }}{{ f() }}{% endmacro %}{{ f() }}",
        "{% set a = 'xx' %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = [1] %}{% set b = [1] %}" + "{% set a = [a, a] %}{% set b = [b, b] %}" * 60 + "{{ a == b }}",
        "{% set a = [1] %}{% for x in a %}{{ a.append(1) }}{% endfor %}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "x" * 200_000,
    ],
    ids=lambda template: template[:40],
)
def test_huge_expansion_is_refused(template):
    with pytest.raises(InputError) as refusal:
        rendered(template)
    assert refusal.value.findings[0].rule == "input-over-limit"


def test_syntax_error_has_its_line():
    with pytest.raises(InputError, match="not a valid Jinja template") as refusal:
        rendered("a\n{{ n }}\n{% if n %}{{ n | }}{% endif %}\n")
    assert refusal.value.findings[0].span.line == 3
