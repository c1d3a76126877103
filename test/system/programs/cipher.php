<?php
// Usage: cipher.php CIPHER encrypt|decrypt FILE REPEATS
//
// Runs a file through PHP's OpenSSL functions. Prints the seconds taken and the output's SHA-256.

[, $cipher, $direction, $path, $repeats] = $argv;
$key = implode(array_map('chr', range(0, 31)));  // PHP cuts it to the cipher's length
$iv = substr($key, 0, openssl_cipher_iv_length($cipher));
$flags = OPENSSL_RAW_DATA | OPENSSL_ZERO_PADDING;
$data = file_get_contents($path);

$start = hrtime(true);
for ($i = 0; $i < $repeats; $i++) {
    $output = $direction === 'encrypt'
        ? openssl_encrypt($data, $cipher, $key, $flags, $iv, $tag)
        : openssl_decrypt($data, $cipher, $key, $flags, $iv);
}
$seconds = (hrtime(true) - $start) / 1e9;

if ($output === false) {
    while ($error = openssl_error_string()) {
        fwrite(STDERR, "$error\n");
    }
    exit(1);
}
echo $seconds, ' ', openssl_digest($output . ($tag ?? ''), 'sha256'), "\n";
