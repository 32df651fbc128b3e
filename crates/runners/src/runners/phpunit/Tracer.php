<?php

namespace Countersign\PHPUnit;

use Closure;
use Countersign\Session;
use PHPUnit\Event;
use PHPUnit\Framework\TestSuite;
use PHPUnit\TestRunner\TestResult\Facade as ResultFacade;
use PHPUnit\TextUI\Configuration\Configuration;
use PHPUnit\TextUI\Configuration\Registry;
use ReflectionClass;

/** Follows a run of PHPUnit 10 or later. */
final class Tracer implements Event\Tracer\Tracer
{
    private const FAILURE_LISTS = ['testErroredEvents', 'testFailedEvents', 'testTriggeredPhpunitErrorEvents'];

    private ?Session $session = null;
    /** @var Event\Event[] What has happened while the tests were loaded. */
    private array $earlyEvents = [];

    public static function attach(): void
    {
        if (method_exists(Event\Facade::class, 'instance')) {
            Event\Facade::instance()->registerTracer(new self());
        } else {
            Event\Facade::registerTracer(new self());
        }
    }

    public function trace(Event\Event $event): void
    {
        if ($event instanceof Event\TestRunner\Started) {
            $this->start();
        } elseif ($this->session === null) {
            $this->earlyEvents[] = $event;
        } elseif ($event instanceof Event\TestRunner\ExecutionFinished) {
            $this->finish();
        } else {
            $this->record($event);
        }
    }

    private function start(): void
    {
        $this->session = new Session('phpunit');
        if ($this->session->isNarrow()) {
            Tests::select(Tests::findOnStack(TestSuite::class), $this->session);
        }
        if ($this->session->ignoresFailFast()) {
            self::neverStop();
        }
        foreach ($this->earlyEvents as $event) {
            $this->record($event);
        }
    }

    private function finish(): void
    {
        if ($this->session->keepGoing) {
            $collector = Closure::bind(static fn () => self::collector(), null, ResultFacade::class)();
            Tests::forgetFailures($collector, self::FAILURE_LISTS);
        }
        $this->session->finish();
    }

    private function record(Event\Event $event): void
    {
        if ($event instanceof Event\Test\Passed) {
            $this->recordTest($event->test(), 'passed', '');
        } elseif ($event instanceof Event\Test\Failed || $event instanceof Event\Test\Errored) {
            $this->recordTest($event->test(), 'failed', $event->throwable()->description());
        } elseif ($event instanceof Event\Test\PhpunitErrorTriggered) {
            $this->recordTest($event->test(), 'failed', $event->message());
        } elseif ($event instanceof Event\Test\Skipped) {
            $this->recordTest($event->test(), 'skipped', $event->message());
        } elseif ($event instanceof Event\Test\MarkedIncomplete) {
            $this->recordTest($event->test(), 'skipped', $event->throwable()->message());
        } elseif ($event instanceof Event\TestSuite\Skipped) {
            foreach ($event->testSuite()->tests() as $test) {
                $this->recordTest($test, 'skipped', $event->message());
            }
        } elseif (preg_match('/(BeforeFirst|AfterLast)TestMethod(Errored|Failed)$/', $event::class)) {
            $message = "{$event->calledMethod()->methodName()}: {$event->throwable()->description()}";
            $this->session->record(Tests::identify($event->testClassName()), 'failed', $message);
        }
    }

    private function recordTest(Event\Code\Test $test, string $outcome, string $message): void
    {
        if (!$test->isTestMethod()) {
            $this->session->record(Tests::identifyFile($test->file()), $outcome, $message);
            return;
        }
        $data = $test->testData();
        $dataSet = $data->hasDataFromDataProvider() ? $data->dataFromDataProvider()->dataSetName() : '';
        $this->session->record(Tests::identify($test->className(), $test->methodName(), $dataSet), $outcome, $message);
    }

    /** The settings cannot be changed, so a copy in which every `stopOn…` is off takes their place. */
    private static function neverStop(): void
    {
        $class = new ReflectionClass(Configuration::class);
        $copy = $class->newInstanceWithoutConstructor();
        foreach ($class->getProperties() as $property) {
            $value = $property->getValue(Registry::get());
            if (str_starts_with($property->getName(), 'stopOn')) {
                $value = is_int($value) ? 0 : false;
            }
            $property->setValue($copy, $value);
        }
        (new ReflectionClass(Registry::class))->setStaticPropertyValue('instance', $copy);
    }
}
