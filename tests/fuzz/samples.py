"""Valid rows and documents in other tools' layouts."""

CALL = {"id": "c", "type": "function", "function": {"name": "look_up", "arguments": '{"q": [1, 2.5]}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "42"},
    {"role": "assistant", "content": "Because."},
]
CONTENT = {"role": "model", "parts": [{"text": "Because."}, {"functionCall": {"name": "look_up", "args": {"q": 1}}}]}
LANGCHAIN = [
    {"type": "constructor", "id": ["langchain", "HumanMessage"], "kwargs": {"content": "Why?"}},
    {"type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": {"tool_calls": [{"name": "f", "args": {}}]}},
]
TRAJECTORIES = [
    [CALL],
    MESSAGES,
    [CONTENT],
    LANGCHAIN,
    [{"tool_name": "look_up", "tool_input": {"q": 1}}],
    ["look_up", "answer"],
    'Thought: hm\nAction: look_up\nAction Input: {"q": 1}\nObservation: 42',
]
TURN = {
    "invocation_id": "i",
    "user_content": {"parts": [{"text": "Why?"}]},
    "final_response": CONTENT,
    "intermediate_data": {"tool_uses": [{"name": "look_up", "args": {}}]},
}
LAYOUTS = [
    {"messages": MESSAGES},
    {"messages": LANGCHAIN, "reference_trajectory": ["f"]},
    {"request": {"contents": [{"parts": [{"text": "Why?"}]}]}, "response": {"candidates": [{"content": CONTENT}]}},
    {"custom_id": "1", "response": {"body": {"choices": [{"message": MESSAGES[2] | {"content": "a"}}]}}},
    {"custom_id": "1", "params": {"system": "Be brief.", "messages": MESSAGES[1:2]}},
    {"input": "Why?", "actual_output": "a", "retrieval_context": "x|y", "source_file": None},
    {"question": "Why?", "__expected": "llm-rubric: is kind"},
    {"prompt": {"content": [{"text": "Why?"}]}, "referenceResponses": [{"content": [{"text": "a"}]}]},
    {"response": "a", "reference": ["a", "b"], "context": "['x' 'y']", "rubrics": '["kind"]'},
    TURN,
]
DOCUMENTS = [
    {"eval_cases": [{"eval_id": "e", "conversation": [TURN, TURN]}]},
    [{"name": "e", "data": [{"query": "Why?", "reference": "a"}]}],
    {"results": {"results": [{"prompt": {"raw": "Why?"}, "response": {"output": "a"}}]}},
    {"columns": ["prompt", "response"], "index": [0], "data": [["Why?", "a"]]},
    {"prompt": {"0": "Why?", "1": "How?"}, "response": {"0": "a", "1": "b"}},
    {"prompt": ["Why?"], "response": ["a"]},
]
