"""The `uabench` program, and `python -m uabench_hf`, which `accelerate launch -m` needs."""

import gc
import signal


def main() -> None:
    # Before and after a command there is nothing to clean up, so Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A run's rows are millions of lasting objects, which each full collection would search again.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    from uabench_hf import cli

    cli.main()


if __name__ == "__main__":
    main()
