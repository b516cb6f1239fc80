import subprocess

from agent import profile

SCRIPT = """\
my worker
\tffffffff81000010 nf_hook_slow ([kernel.kallsyms])
\tffffffff81000020 ip_output.isra.0 ([kernel.kallsyms])
\t           1234 [unknown] (/usr/lib/libc.so.6)
\t            456 std::map<a; b>::find (int) (/opt/my server)

swapper
\tffffffff81000030 pv_native_safe_halt ([kernel.kallsyms])
\tffffffff81000040 do_idle ([kernel.kallsyms])

swapper
\tffff800080000050 ena_io_poll ([ena])
\tffff800080000060 handle_softirqs ([kernel.kallsyms])

swapper
\tffff800080000050 ena_io_poll ([ena])
\tffff800080000060 handle_softirqs ([kernel.kallsyms])

"""


def test_folding_marks_the_kernel_and_keeps_interrupts_but_not_idleness():
    assert profile.fold(SCRIPT).splitlines() == [
        "my worker;std::map<a: b>::find (int);[libc.so.6];ip_output_[k];nf_hook_slow_[k] 1",
        "swapper;handle_softirqs_[k];ena_io_poll_[k] 2",
    ]


def test_it_says_why_there_can_be_no_profiles(host):
    assert profile.obstacle(host) == "perf is not installed"
    host.programs.add("perf")
    host.put("/proc/sys/kernel/perf_event_paranoid", 3)
    refusal = "Consider adjusting /proc/sys/kernel/perf_event_paranoid setting"
    host.attempt = lambda *argv: subprocess.CompletedProcess(argv, 255, "", refusal)
    assert "not allowed here (kernel.perf_event_paranoid is 3)" in profile.obstacle(host)
