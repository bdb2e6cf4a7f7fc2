"""Stands for the application under test."""

ANSWERS = {
    "delivery": "Delivery takes three working days.",
    "return": "You can return a bike within 30 days.",
    "refund": "Refunds are paid within five working days.",
    "warranty": "Frames have a warranty of five years.",
}


def answer(prompt: str) -> str:
    return next((text for word, text in ANSWERS.items() if word in prompt.lower()), "I do not know.")
