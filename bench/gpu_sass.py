"""Follows one thread through a kernel's sm_90 machine code, and counts what it executes.

Whole numbers, addresses and predicates are computed; the sums are not. Memory holds 0 where the host has cleared it and
1.0 everywhere else, which is data that the guard passes.
"""

from __future__ import annotations

import collections
import ctypes
import operator
import re
import struct
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

WORD, ONE = 0xFFFFFFFF, 0x3F800000
ARGUMENTS_AT, STACK_AT, ARGUMENTS_ADDRESS_AT = 0x210, 0x28, 0x198  # in the constant bank
ARGUMENTS_ADDRESS = 1 << 60  # no array lies there
LONGEST_PATH = 5_000_000

COMPARISONS = {name.upper(): getattr(operator, name) for name in ("lt", "le", "eq", "ne", "ge", "gt")}
JOINS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}
WITHOUT_EFFECT = [
    "BAR",
    "BMOV",
    "BREAK",
    "BSSY",
    "BSYNC",
    "DEPBAR",
    "LDGDEPBAR",
    "LDGSTS",
    "NOP",
    "REDG",
    "ST",
    "STG",
    "STS",
    "WARPSYNC",
]
GIVING_ONE = ["DADD", "DFMA", "DMUL", "F2F", "F2FP", "FADD", "FFMA", "FMNMX", "FRND", "HADD2", "LDS"]


class Instruction(NamedTuple):
    guard: str
    name: str  # as for a thread's own registers, though it may be the uniform one
    modifiers: list[str]
    operands: list[str]


class Kernel(NamedTuple):
    code: dict[int, Instruction]
    jumps: list[int]  # the tables of its switches
    argument_bytes: int


def dump(image: Path, what: str) -> str:
    return subprocess.run(
        ["cuobjdump", what, "-arch", "sm_90", image], check=True, capture_output=True, text=True
    ).stdout


def read_kernels(images: Iterable[Path]) -> dict[str, Kernel]:
    kernels: dict[str, Kernel] = {}
    for image in images:
        sections = dump(image, "-elf")
        sizes = dict(
            re.findall(
                r"^\.nv\.info\.(\w+)$.*?EIATTR_CBANK_PARAM_SIZE.*?Value:\s+(\w+)", sections, re.MULTILINE | re.DOTALL
            )
        )
        for part in dump(image, "-sass").split("Function : ")[1:]:
            kernel = kernels[part.split()[0]] = Kernel({}, [], int(sizes[part.split()[0]], 16))
            for address, guard, opcode, rest in re.findall(r"/\*(\w{4,5})\*/\s+(?:@(\S+) )?([\w.]+)([^;]*);", part):
                name, *modifiers = opcode.removeprefix("U").split(".")
                operands = rest.replace(".reuse", "").replace(",", " ").split()
                kernel.code[int(address, 16)] = Instruction(guard or "PT", name, modifiers, operands)
        for name, words in re.findall(r"^\.nv\.constant2\.(\w+)\n((?:0x\w{8}\s+)+)", sections, re.MULTILINE):
            kernels[name].jumps.extend(int(word, 16) for word in words.split())
    return kernels


def signed(value: int, bits: int = 32) -> int:
    return value - (value >> (bits - 1) << bits)


def real(bits: int) -> float:
    return float(struct.unpack("f", struct.pack("I", bits))[0])


def bits_of(value: float) -> int:
    return int.from_bytes(ctypes.c_float(value), "little")


def is_predicate(operand: str) -> bool:
    return operand.lstrip("!U").startswith("P")


def look_up(table: int, a: int, b: int, c: int) -> int:
    terms = ((a if i & 4 else ~a) & (b if i & 2 else ~b) & (c if i & 1 else ~c) for i in range(8) if table >> i & 1)
    return sum(terms) & WORD


class Thread:
    def __init__(self, kernel: Kernel, arguments: int, threads: int, block: int, thread: int) -> None:
        self.kernel = kernel
        self.arguments, self.constants = (
            arguments,
            {0: threads, STACK_AT: 1 << 20, ARGUMENTS_ADDRESS_AT + 4: ARGUMENTS_ADDRESS >> 32},
        )
        self.special = {"SR_TID.X": thread, "SR_CTAID.X": block, "SR_LANEID": thread % 32}
        self.registers: dict[str, int] = {}
        self.stack: dict[int, int] = {}

    def constant(self, offset: int) -> int:
        if offset >= ARGUMENTS_AT:
            return ctypes.c_uint32.from_address(self.arguments + offset - ARGUMENTS_AT).value
        return self.constants.get(offset, 0)

    def address(self, operand: str) -> int:
        parts = operand[operand.rindex("[") + 1 : -1].split("+")
        return sum(self.wide(part[:-3]) if part.endswith(".64") else signed(self.word(part)) for part in parts)

    def word(self, operand: str) -> int:
        if operand in self.registers:
            return self.registers[operand]
        if operand[0] in "-~":
            return (~self.word(operand[1:]) + (operand[0] == "-")) & WORD
        if operand.startswith("c["):
            return self.constant(self.address(operand))
        return int(operand, 16) if operand.startswith("0x") else 0

    def wide(self, operand: str) -> int:
        if operand.startswith("0x"):
            return int(operand, 16)
        if operand[0] == "-":
            return -self.wide(operand[1:]) % (1 << 64)
        return 0 if operand.endswith("Z") else self.word(operand) | self.word(self.after(operand, 1)) << 32

    def number(self, operand: str) -> float:
        if "R" not in operand:
            return float(operand.replace("QNAN", "nan"))
        value = real(self.word(operand.strip("-|")))
        return (abs(value) if "|" in operand else value) * (-1 if operand[0] == "-" else 1)

    def truth(self, operand: str) -> bool:
        return (operand.endswith("PT") or bool(self.registers.get(operand.lstrip("!")))) != (operand[0] == "!")

    @staticmethod
    def after(register: str, count: int) -> str:
        file = register.rstrip("0123456789")
        return f"{file}{int(register[len(file) :]) + count}" if count else register

    def put(self, target: str, *words: int) -> None:
        for i, value in enumerate(words if target[-1] not in "ZT" else ()):
            self.registers[self.after(target, i)] = value & WORD

    def term(self, operand: str) -> int:
        """As an adder takes it: a negated register carries out where it is 0."""
        return (~self.word(operand[1:]) & WORD) + 1 if operand[0] == "-" and "R" in operand else self.word(operand)

    def add(self, name: str, modifiers: list[str], operands: list[str]) -> None:
        """The instructions that may take and give carries."""
        target, *rest = operands
        carries_out = [rest.pop(0) for _ in range(2) if is_predicate(rest[0])]
        carry = sum(self.truth(each) for each in rest if is_predicate(each))
        a, b, *more = (each for each in rest if not is_predicate(each))
        bits = 32
        if name == "IADD3":
            total = self.term(a) + self.term(b) + self.term(more[0])
        elif name == "LEA":
            high = -(self.word(a) >> 31) if "SX32" in modifiers else self.word(more[0]) if "HI" in modifiers else 0
            shifted = (high << 32 | self.word(a)) << self.word(more[-1])
            total = (shifted >> 32 * ("HI" in modifiers) & WORD) + self.term(b)
        else:
            bits = 64 if {"WIDE", "HI"} & set(modifiers) else 32
            factors = [self.word(each) if "U32" in modifiers else signed(self.word(each)) for each in (a, b)]
            total = factors[0] * factors[1] % (1 << bits) + (self.wide(more[0]) if bits == 64 else self.term(more[0]))
        total += carry
        words = (total, total >> 32) if "WIDE" in modifiers else (total >> (bits - 32),)
        self.put(target, *words)
        for i, each in enumerate(carries_out):
            self.put(each, total >> bits > i)

    def compare(self, name: str, modifiers: list[str], operands: list[str]) -> None:
        target, _, a, b, joined, *lower = operands
        values: list[float] = [1.0, 1.0]
        if name == "ISETP":
            values = [self.word(each) if "U32" in modifiers else signed(self.word(each)) for each in (a, b)]
        elif name == "FSETP":
            values = [self.number(a), self.number(b)]
        holds = COMPARISONS.get(modifiers[0][:2], operator.lt)(*values)
        if "EX" in modifiers and values[0] == values[1]:
            holds = self.truth(lower[0])
        join = next(JOINS[each] for each in modifiers if each in JOINS)
        self.put(target, join(holds, self.truth(joined)))

    def load(self, name: str, modifiers: list[str], operands: list[str]) -> None:
        def word_at(address: int) -> int:
            if name == "LDL":
                return self.stack.get(address, 0)
            if name == "LDC":
                return self.kernel.jumps[address // 4] if operands[1].startswith("c[0x2]") else self.constant(address)
            if address >= ARGUMENTS_ADDRESS:
                return self.constant(address - ARGUMENTS_ADDRESS + ARGUMENTS_AT)
            return ONE if ctypes.c_uint8.from_address(address).value else 0

        first, count = self.address(operands[1]), 4 if "128" in modifiers else 2 if "64" in modifiers else 1
        self.put(operands[0], *(word_at(first + 4 * i) for i in range(count)))

    def shift(self, modifiers: list[str], low: int, count: int, high: int) -> int:
        both, count = high << 32 | low, min(count, 64 if {"U64", "S64"} & set(modifiers) else 32)
        both = signed(both, 64) if {"S32", "S64"} & set(modifiers) else both
        return (both << count if "L" in modifiers else both >> count) >> 32 * ("HI" in modifiers)

    def extreme(self, modifiers: list[str], values: Iterable[int], wants_least: str) -> int:
        ranked = [value & WORD if "U32" in modifiers else signed(value & WORD) for value in values]
        return min(ranked) if self.truth(wants_least) else max(ranked)

    def result(self, name: str, modifiers: list[str], o: list[str]) -> int:
        """The instructions that give one word from their other operands."""
        w, number = self.word, self.number
        rules: dict[str, Callable[[], int]] = {
            **dict.fromkeys(("MOV", "R2UR", "REDUX"), lambda: w(o[0])),
            **dict.fromkeys(("S2R", "S2UR"), lambda: self.special.get(o[0], 0)),
            **dict.fromkeys(("I2F", "I2FP"), lambda: bits_of(w(o[0]))),
            **dict.fromkeys(("VIMNMX", "VIMNMX3"), lambda: self.extreme(modifiers, map(w, o[:-1]), o[-1])),
            **dict.fromkeys(("VOTE", "VOTEU"), lambda: WORD),
            "VIADD": lambda: w(o[0]) + w(o[1]),
            "VIADDMNMX": lambda: self.extreme(modifiers, (w(o[0]) + w(o[1]), w(o[2])), o[3]),
            "SEL": lambda: w(o[0] if self.truth(o[2]) else o[1]),
            "FSEL": lambda: bits_of(number(o[0] if self.truth(o[2]) else o[1])),
            "IABS": lambda: abs(signed(w(o[0]))),
            "SHF": lambda: self.shift(modifiers, *map(w, o)),
            "SGXT": lambda: signed(w(o[0]) & ((1 << w(o[1])) - 1), w(o[1])),
            "PRMT": lambda: sum(
                ((w(o[2]) << 32 | w(o[0])) >> 8 * (w(o[1]) >> 4 * i & 7) & 255) << 8 * i for i in range(4)
            ),
            "P2R": lambda: w(o[1]) & ~w(o[2]) | sum(self.truth(f"P{i}") << i for i in range(7)) & w(o[2]),
            "BREV": lambda: int(f"{w(o[0]):032b}"[::-1], 2),
            "FLO": lambda: 32 - w(o[0]).bit_length(),
            "FMUL": lambda: bits_of(number(o[0]) * number(o[1])),
            "MUFU": lambda: bits_of(1 / (number(o[0]) or 1)),
            "F2I": lambda: int(number(o[0])),
            "HFMA2": lambda: int.from_bytes(struct.pack("ee", number(o[3]), number(o[2])), "little"),
        }
        return rules[name]()

    def execute(self, name: str, modifiers: list[str], o: list[str]) -> None:
        count = 4 if "128" in modifiers else 2 if "64" in modifiers else 1
        if name in GIVING_ONE:
            self.put(o[0], *[ONE] * count)
        elif name in ("IADD3", "IMAD", "LEA"):
            self.add(name, modifiers, o)
        elif name.endswith("SETP"):
            self.compare(name, modifiers, o)
        elif name in ("LDC", "LDG", "LD", "LDL"):
            self.load(name, modifiers, o)
        elif name == "STL":
            self.stack.update(
                {self.address(o[0]) + 4 * i: self.word(self.after(o[1], i * (o[1] != "RZ"))) for i in range(count)}
            )
        elif name == "LOP3":
            value = look_up(self.word(o[-2]), *map(self.word, o[-5:-2]))
            self.put(o[-6], value)
            if is_predicate(o[0]):
                self.put(o[0], value != 0)
        elif name == "PLOP3":
            self.put(o[0], look_up(self.word(o[5]), *map(self.truth, o[2:5])) & 1)
        elif name == "R2P":
            source, _, byte = o[1].partition(".B")
            for i in range(7):
                if self.word(o[2]) >> i & 1:
                    self.put(f"P{i}", self.word(source) >> (8 * int(byte or 0) + i) & 1)
        elif name == "CS2R":
            self.put(o[0], 0, 0)
        elif name in ("B2R", "FCHK", "MATCH"):  # no thread votes, no division is hard, and no warp agrees
            self.put(next(filter(is_predicate, o)), 0)
        elif name not in WITHOUT_EFFECT:
            self.put(o[0], self.result(name, modifiers, o[1:]))

    def follow(self) -> collections.Counter[int]:
        """How often it issues the instruction at each address."""
        counts: collections.Counter[int] = collections.Counter()
        at = 0
        for _ in range(LONGEST_PATH):
            counts[at] += 1
            guard, name, modifiers, operands = self.kernel.code[at]
            at += 16
            if not self.truth(guard):
                continue
            if name == "EXIT":
                return counts
            if name in ("RET", "BRX"):
                at = self.word(operands[0])
            elif name not in ("BRA", "CALL"):
                self.execute(name, modifiers, operands)
            elif "DIV" not in modifiers and all(map(self.truth, operands[:-1])):
                at = self.word(operands[-1])
        raise RuntimeError("the thread does not end")
