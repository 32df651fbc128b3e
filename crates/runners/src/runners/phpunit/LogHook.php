<?php

namespace Countersign\PHPUnit;

use PHPUnit\Event\Facade;
use PHPUnit\Framework\TestResult;

use const Countersign\FOLDER;

/**
 * Gets the plug-in into PHPUnit once that has loaded its classes and the user's settings.
 *
 * When the process starts, neither PHPUnit's version nor the place of its classes is known, and
 * each version has other options for extensions. But all have `--log-teamcity`, and take a PHP
 * stream for it. This class is a filter on that stream, so it is called as PHPUnit opens the log
 * and as it writes to it. The log itself is not read.
 */
final class LogHook extends \php_user_filter
{
    private const OPTION = '--log-teamcity';
    private const STREAM = 'php://filter/write=countersign/resource=';

    /** @var string[] */
    private static $usersArguments;
    /** @var bool */
    private static $isAttached = false;

    public static function install(): void
    {
        stream_filter_register('countersign', self::class);
        $arguments = self::$usersArguments = $_SERVER['argv'];
        $log = 'php://temp';
        foreach (self::$usersArguments as $index => $argument) {
            if ($argument === self::OPTION && isset($arguments[$index + 1])) {
                $log = $arguments[$index + 1];
                unset($arguments[$index], $arguments[$index + 1]);
            } elseif (strpos($argument, self::OPTION . '=') === 0) {
                $log = substr($argument, strlen(self::OPTION) + 1);
                unset($arguments[$index]);
            }
        }
        array_splice($arguments, 1, 0, [self::OPTION, self::STREAM . $log]);
        self::setArguments($arguments);
    }

    /** PHPUnit 10 and later take no subscribers once they have opened their logs. */
    public function onCreate(): bool
    {
        if (!self::$isAttached && class_exists(Facade::class)) {
            self::load('Tracer.php');
            Tracer::attach();
        }
        return true;
    }

    /** Earlier versions write their first line from the object that takes listeners. */
    public function filter($in, $out, &$consumed, $closing): int
    {
        $result = self::$isAttached ? null : Tests::findOnStack(TestResult::class);
        if ($result !== null) {
            self::load('Listener.php');
            Listener::attach($result);
        }
        while ($bucket = stream_bucket_make_writeable($in)) {
            $consumed += $bucket->datalen;
            stream_bucket_append($out, $bucket);
        }
        return PSFS_PASS_ON;
    }

    /** Loads the part of the plug-in for this version, and hides the plug-in from the tests. */
    private static function load(string $part): void
    {
        self::$isAttached = true;
        require __DIR__ . "/$part";
        self::setArguments(self::$usersArguments);
        // A test in a process of its own includes the files of its parent, but for the first two,
        // which PHPUnit takes to be its own scripts.
        foreach (get_included_files() as $file) {
            if (strpos($file, FOLDER . '/') === 0 || basename($file) === 'phpunit') {
                $GLOBALS['__PHPUNIT_ISOLATION_EXCLUDE_LIST'][] = $file;
                $GLOBALS['__PHPUNIT_ISOLATION_BLACKLIST'][] = $file;
            }
        }
    }

    /** @param string[] $arguments */
    private static function setArguments(array $arguments): void
    {
        $GLOBALS['argv'] = $_SERVER['argv'] = $arguments;
        $GLOBALS['argc'] = $_SERVER['argc'] = count($arguments);
    }
}
