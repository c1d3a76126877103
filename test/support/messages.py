"""gpucrypt_message_list, as gpucrypt.h lays it out."""

import ctypes
from collections.abc import Sequence
from typing import Any

OK, NOT_RUN, BAD_TAG = 1, 0, -1


class Message(ctypes.Structure):
    _fields_ = (
        ("source", ctypes.c_void_p),
        ("target", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("iv", ctypes.c_char_p),
        ("aad", ctypes.c_char_p),
        ("aad_length", ctypes.c_size_t),
        ("tag", ctypes.c_void_p),
        ("status", ctypes.c_int),
    )


class MessageList(ctypes.Structure):
    _fields_ = (
        ("messages", ctypes.POINTER(Message)),
        ("count", ctypes.c_size_t),
        ("iv_length", ctypes.c_size_t),
        ("tag_length", ctypes.c_size_t),
    )


class KeyedMessageList(ctypes.Structure):
    _fields_ = (
        ("list", MessageList),
        ("keys", ctypes.c_void_p),
        ("key_count", ctypes.c_size_t),
        ("key_indices", ctypes.POINTER(ctypes.c_uint32)),
        ("key_memory", ctypes.c_int),
    )


def message_list(messages: Sequence[Message], iv_length: int, tag_length: int = 16) -> MessageList:
    """The value for evp.MESSAGES. Read each status from its `messages`, which are copies."""
    array: Any = (Message * len(messages))(*messages)
    return MessageList(array, len(messages), iv_length, tag_length)
