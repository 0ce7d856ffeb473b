from printf_detector import DEVICE_PRINTF

from ptxcore.testing import findings

PTX = """
.version 8.0
.target sm_80
.address_size 64
.extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);
.visible .entry hello(.param .u64 text) {
    .reg .b32 %status;
    .reg .b64 %text;
    ld.param.u64 %text, [text];
    call (%status), vprintf, (%text, 0);
    ret;
}
"""


def test_printf_is_found():
    (finding,) = findings(DEVICE_PRINTF, PTX)
    assert (finding.kernel, finding.location.line) == ("hello", 10)
