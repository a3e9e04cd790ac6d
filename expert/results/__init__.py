"""Reads what one evaluated case says, by the keys that users give.

`base_result` has the conclusions and explanations, and builds on `model_results` and `network_results`.
`api/result` adds the calls that run another case. `question` is the next question.
"""
