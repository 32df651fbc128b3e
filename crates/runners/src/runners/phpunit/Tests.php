<?php

namespace Countersign\PHPUnit;

use Countersign\Session;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestSuite;
use ReflectionClass;

/** What the plug-in does alike in every version of PHPUnit. */
final class Tests
{
    /**
     * A method of a test class, as it is reported. With no method, it is the class's file.
     *
     * @param int|string $dataSet
     */
    public static function identify(string $className, string $methodName = '', $dataSet = ''): array
    {
        if (!class_exists($className, false)) {
            return ['file' => '', 'name' => $className];
        }
        $class = new ReflectionClass($className);
        $test = ['file' => (string) $class->getFileName(), 'name' => ''];
        if ($methodName === '') {
            return $test;
        }
        $test['name'] = $class->getShortName() . "::$methodName" . ($dataSet === '' ? '' : "[$dataSet]");
        if ($class->hasMethod($methodName)) {
            $method = $class->getMethod($methodName);
            $test += ['source' => (string) $method->getFileName(), 'line' => (int) $method->getStartLine()];
        }
        return $test;
    }

    /** A `.phpt` file, which is one test. */
    public static function identifyFile(string $file): array
    {
        return ['file' => realpath($file) ?: $file, 'name' => basename($file, '.phpt')];
    }

    /** Leaves only the selected tests in `$suite`, and those that they may depend on. */
    public static function select(TestSuite $suite, Session $session): void
    {
        $wholeClasses = [];
        foreach (self::flatten($suite) as $test) {
            if (self::hasDependencies($test) && $session->isSelected(self::identifyTest($test))) {
                $wholeClasses[get_class($test)] = true;
            }
        }
        self::prune($suite, function ($test) use ($session, $wholeClasses) {
            return isset($wholeClasses[get_class($test)]) || $session->isSelected(self::identifyTest($test));
        });
    }

    /** The innermost object of a class that is running a method, or that one was called with. */
    public static function findOnStack(string $className): ?object
    {
        foreach (debug_backtrace() as $frame) {
            foreach (array_merge([$frame['object'] ?? null], $frame['args'] ?? []) as $candidate) {
                if ($candidate instanceof $className) {
                    return $candidate;
                }
            }
        }
        return null;
    }

    /**
     * Empties the lists in which PHPUnit has collected the failed tests. It then works out its exit
     * code from what else has gone wrong, such as a warning that the user's settings forbid.
     *
     * @param string[] $lists the names of private properties of `$collector`
     */
    public static function forgetFailures(object $collector, array $lists): void
    {
        $forget = function () use ($lists) {
            foreach ($lists as $list) {
                if (property_exists($this, $list)) {
                    $this->$list = [];
                }
            }
        };
        $forget->call($collector);
    }

    private static function identifyTest(object $test): array
    {
        if ($test instanceof TestCase) {
            $method = method_exists($test, 'nameWithDataSet') ? $test->name() : $test->getName(false);
            return self::identify(get_class($test), $method);
        }
        $isNewer = method_exists($test, 'valueObjectForEvents');
        return self::identifyFile($isNewer ? $test->valueObjectForEvents()->file() : $test->getName());
    }

    private static function hasDependencies(object $test): bool
    {
        if (!$test instanceof TestCase) {
            return false;
        }
        return method_exists($test, 'requires') ? $test->requires() !== [] : $test->hasDependencies();
    }

    private static function flatten(TestSuite $suite): iterable
    {
        foreach ($suite->tests() as $test) {
            yield from $test instanceof TestSuite ? self::flatten($test) : [$test];
        }
    }

    /** Returns whether any test is left. */
    private static function prune(TestSuite $suite, callable $isWanted): bool
    {
        $kept = [];
        foreach ($suite->tests() as $test) {
            if ($test instanceof TestSuite ? self::prune($test, $isWanted) : $isWanted($test)) {
                $kept[] = $test;
            }
        }
        $suite->setTests($kept);
        return $kept !== [];
    }
}
