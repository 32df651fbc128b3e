<?php

// Every PHP process of a test command runs this file before its own script. It loads each runner's
// own `preload.php`, and then the `auto_prepend_file` that PHP would have run without ours.

// phpcs:disable PSR1.Files.SideEffects -- This is a script.

namespace Countersign;

// A test that runs in a process of its own includes once more all that its parent has included.
if (!defined('Countersign\FOLDER')) {
    define('Countersign\FOLDER', dirname(dirname(__DIR__)));

    // A runner that one of the tests starts is a part of that test.
    call_user_func(function () {
        $runners = getenv('COUNTERSIGN_NESTED') === false ? scandir(FOLDER . '/runners') : [];
        foreach ($runners as $runner) {
            if (is_file(FOLDER . "/runners/$runner/preload.php")) {
                require FOLDER . "/runners/$runner/preload.php";
            }
        }
    });

    define('Countersign\USERS_PREPEND_FILE', call_user_func(function () {
        $found = '';
        $files = array_merge([php_ini_loaded_file()], explode(',', (string) php_ini_scanned_files()));
        foreach (array_filter(array_map('trim', $files)) as $file) {
            $settings = dirname($file) === __DIR__ ? [] : @parse_ini_file($file);
            if (isset($settings['auto_prepend_file'])) {
                $found = $settings['auto_prepend_file'];
            }
        }
        return $found;
    }));
    if (USERS_PREPEND_FILE !== '') {
        require USERS_PREPEND_FILE;
    }
}
