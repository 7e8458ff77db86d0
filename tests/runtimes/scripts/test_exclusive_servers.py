import pytest
from launch_samples import launches

A, B, C = (f"vllm serve {model} &" for model in "abc")
BOX_A, BOX_B = (f"docker run -d --name {name} vllm/vllm-openai {name}" for name in "ab")


@pytest.mark.parametrize(
    ("text", "take_turns"),
    [
        (f"if probe; then\n{A}\nelse\n{B}\nfi", [True, True]),
        (f'case "$1" in\na) {BOX_A} ;;\nb) {BOX_B} ;;\nesac', [True, True]),
        (f"if probe; then\n{A}\nelse\n{B}\nfi\n{C}", [True, True, False]),
        (f"if probe; then\n{A}\nexit\nfi\nvllm serve b", [True, True]),
        ("for n in 1 2; do vllm serve m --max-num-seqs $n & ./bench; kill $!; done", [True, True]),
        (f"stop() {{ pgrep vllm | xargs -r kill -9; }}\n{A}\nstop\n{B}", [True, True]),
        (f"{BOX_A}\ndocker rm -f a\n{BOX_B}", [True, True]),
        (f'{BOX_A}\ndocker stop "$ID"\n{BOX_B}', [True, True]),
        (f"{BOX_A}\nbash ./stop-all.sh\n{BOX_B}", [True, True]),
        (f"{A}\nwait\n{B}", [True, True]),
        (f"{A}\nwait $CLIENT\n{B}", [False, False]),
        (f"pkill vllm\n{A}\n{B}\nkill %1 %2", [False, False]),
        (f"{A}\nkill -0 $!\nvllm serve b", [False, False]),
        (f"if probe; then\n{A}\nfi\n(exec vllm serve b) &\n{C}", [False, False, False]),
        (f"{BOX_A}\ndocker rm -f b\nkill $PID\n{BOX_B}", [False, False]),
        (f"{BOX_A}\nprobe || {{ docker stop a; exit 1; }}\n{BOX_B}", [False, False]),
    ],
)
def test_detached_servers_that_never_meet_replace_each_other(repo, text, take_turns):
    found = [each for each in launches(repo, {"run.sh": text}) if each.argv[0].value in ("vllm", "a", "b")]
    assert [each.swap_group == "run" for each in found] == take_turns
