task: uabench_silence
class: !function uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.task.SilenceTask
