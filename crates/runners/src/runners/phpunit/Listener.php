<?php

namespace Countersign\PHPUnit;

use Countersign\Session;
use PHPUnit\Framework\AssertionFailedError;
use PHPUnit\Framework\ExceptionWrapper;
use PHPUnit\Framework\Test;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestFailure;
use PHPUnit\Framework\TestListener;
use PHPUnit\Framework\TestResult;
use PHPUnit\Framework\TestSuite;
use PHPUnit\Framework\Warning;
use PHPUnit\Framework\WarningTestCase;
use Throwable;

/** Follows a run of PHPUnit 9 or earlier. */
final class Listener implements TestListener
{
    private const REASONS_TO_STOP = ['Error', 'Failure', 'Warning', 'Risky', 'Incomplete', 'Skipped', 'Defect'];

    /** @var Session */
    private $session;
    /** @var TestResult */
    private $result;
    /** @var TestSuite[] The suites that are running, the outermost first. */
    private $suites;
    /** @var bool Whether the test that is running has an outcome already. */
    private $hasOutcome = false;

    /** Must be called as the outermost suite starts. */
    public static function attach(TestResult $result): void
    {
        $listener = new self();
        $listener->session = new Session('phpunit');
        $listener->result = $result;
        $listener->suites = [Tests::findOnStack(TestSuite::class)];
        if ($listener->session->isNarrow()) {
            Tests::select($listener->suites[0], $listener->session);
        }
        if ($listener->session->ignoresFailFast()) {
            foreach (self::REASONS_TO_STOP as $reason) {
                $result->{"stopOn$reason"}(false);
            }
        }
        $result->addListener($listener);
    }

    public function startTestSuite(TestSuite $suite): void
    {
        $this->suites[] = $suite;
    }

    public function endTestSuite(TestSuite $suite): void
    {
        array_pop($this->suites);
        if ($this->suites !== []) {
            return;
        }
        if ($this->session->keepGoing) {
            Tests::forgetFailures($this->result, ['errors', 'failures']);
        }
        $this->session->finish();
    }

    public function startTest(Test $test): void
    {
        $this->hasOutcome = false;
    }

    public function endTest(Test $test, float $time): void
    {
        if (!$this->hasOutcome && !$test instanceof WarningTestCase) {
            $this->record($test, 'passed', '');
        }
    }

    public function addError(Test $test, Throwable $t, float $time): void
    {
        $class = $t instanceof ExceptionWrapper ? $t->getClassName() : get_class($t);
        $this->record($test, 'failed', "$class: {$t->getMessage()}");
    }

    public function addFailure(Test $test, AssertionFailedError $e, float $time): void
    {
        $this->record($test, 'failed', TestFailure::exceptionToString($e));
    }

    public function addIncompleteTest(Test $test, Throwable $t, float $time): void
    {
        $this->record($test, 'skipped', $t->getMessage());
    }

    public function addSkippedTest(Test $test, Throwable $t, float $time): void
    {
        $this->record($test, 'skipped', $t->getMessage());
    }

    /** A warning ends its test, unless it is only about a deprecated feature of PHPUnit. */
    public function addWarning(Test $test, Warning $e, float $time): void
    {
        if (!$test instanceof WarningTestCase && stripos($e->getMessage(), 'deprecated') === false) {
            $this->record($test, 'skipped', $e->getMessage());
        }
    }

    public function addRiskyTest(Test $test, Throwable $t, float $time): void
    {
    }

    private function record(Test $test, string $outcome, string $message): void
    {
        $this->hasOutcome = true;
        $this->session->record($this->identify($test), $outcome, $message);
    }

    private function identify(Test $test): array
    {
        $isMadeUp = preg_match('/^PHPUnit\\\\Framework\\\\\w+TestCase$/', get_class($test));
        if ($isMadeUp || $test instanceof TestSuite) {
            // It stands for a method whose data provider has failed, or for a whole class.
            $suite = $test instanceof TestSuite ? $test : end($this->suites);
            return Tests::identify(...explode('::', $suite->getName(), 2));
        }
        if ($test instanceof TestCase) {
            return Tests::identify(get_class($test), $test->getName(false), $test->dataName());
        }
        return Tests::identifyFile($test->getName());
    }
}
