"""Shows the locals of a suspending function in gdb: `print $local(total_)` and `info slots`.

A slot, such as `total_`, has no size, so gdb calls it optimised out and asks no pretty-printer. Its
type names a position, and the switch's `Frame` knows the offset of each position. `layout.rs` and
`driver.rs` define the types that are read here.
"""

import re

import gdb


def is_a(value_type, name):
    return (value_type.name or "").startswith(f"suspend_core::expansion::{name}<")


def variables():
    """The name and the value of each variable in the selected frame, innermost first."""
    frame = gdb.selected_frame()
    block = frame.block()
    while block is not None:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument:
                yield symbol.name, symbol.value(frame)
        block = None if block.function else block.superblock


def running():
    """The `Running` of the selected switch. Its name is not `this` if a local has that name."""
    for _, value in variables():
        is_pointer = value.type.code == gdb.TYPE_CODE_PTR and not value.is_optimized_out
        if is_pointer and is_a(value.type.target(), "frame::Frame"):
            return value.dereference()["__0"]
    raise gdb.GdbError("select a frame in the body of a suspending function, in a debug build")


def contents(slot):
    """The value in a `Slot` or a `Place`. Anything else is its own value."""
    if is_a(slot.type, "place::Place"):
        return slot["value"].dereference()
    if not is_a(slot.type, "layout::Slot"):
        return slot
    # The second argument is like `At<2, At<1, First>>`, whose distances add up to the position.
    index = slot.type.template_argument(1).name
    position = sum(int(distance) for distance in re.findall(r"At<(\d+)", index))
    frame = running()
    offset = (frame["shape"].dereference()["offsets"]["data_ptr"] + position).dereference()
    address = gdb.Value(int(frame["header"]) + int(offset))
    return address.cast(slot.type.template_argument(0).pointer()).dereference()


class Local(gdb.Function):
    """$local(total_) is the variable `total` of a suspending function."""

    def invoke(self, slot):
        return contents(slot)


class InfoSlots(gdb.Command):
    """Lists the slots of a suspending function. One that is empty shows whatever its memory holds."""

    def invoke(self, _arguments, _from_tty):
        seen = set()
        for name, value in variables():
            is_slot = is_a(value.type, "layout::Slot") or is_a(value.type, "place::Place")
            if is_slot and name not in seen:
                seen.add(name)
                try:
                    gdb.write(f"{name} = {contents(value)}\n")
                except gdb.error as error:
                    gdb.write(f"{name} = <{error}>\n")


Local("local")
InfoSlots("info slots", gdb.COMMAND_STACK)
