<?php

namespace Countersign;

if (isset($_SERVER['argv'][0]) && PHP_VERSION_ID >= 70200) {
    if (preg_match('/^(simple-)?phpunit(-[0-9.]+)?(\.phar)?$/', basename($_SERVER['argv'][0]))) {
        require FOLDER . '/loaders/php/Session.php';
        require __DIR__ . '/Tests.php';
        require __DIR__ . '/LogHook.php';
        Session::writeLateEdits();
        PHPUnit\LogHook::install();
    }
}
