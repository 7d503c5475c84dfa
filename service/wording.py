"""Errors in a request's terms. The readers name a command's options, which a client lacks."""

import re

_WAYS_OUT = {
    r"Give a table with ([\w, ]+), or give --masks\.$": (
        r"Send a table with \1 in the field 'boxes', or masks in the field 'masks'."
    ),
    r"Give --masks, or a table with mask,object\.$": "Send masks in the field 'masks'.",
    r"(add )?--channels none(?=( if they are separate images)?\.$)": (
        "send each in a request of its own"
    ),
    r", or each centre as x,y with --object-size(?=\.?$)": "",
    r"Train with --stack max, mean, middle or a plane number, or export a single plane\."
    r"(?=( If the planes are channels, [^.]+\.)?$)": "The model takes single planes. Send one.",
    r"Train with --stack max, mean, middle or a plane number, or(?= send each[^.]+\.$)": (
        "The model takes single planes, so"
    ),
    r"Train with a lower --stack, or with max, mean or middle\.$": (
        "The model takes that plane of each stack. Send a deeper one, or a single plane."
    ),
    r"--stack (\d+) could mean several planes\. Use max, mean or middle, or export(?=[^.]+\.$)": (
        r"the model's plane \1 could mean several. Send"
    ),
}
"""Each is held to the end of a message, where no name of the user's is."""


def for_client(message: str) -> str:
    for option, field in _WAYS_OUT.items():
        message = re.sub(option, field, message)
    return message
