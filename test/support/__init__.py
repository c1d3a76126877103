"""What every area of the test suite shares. It needs only the standard library."""
