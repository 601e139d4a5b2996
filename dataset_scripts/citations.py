"""The paper behind the dialogue configs."""

UA_BENCH_CITATION = (
    "Z. Sun et al., UA-Bench: Benchmarking Large Audio-Language Models on Underwater Acoustic "
    "Recognition, arXiv:2610.16942."
)
