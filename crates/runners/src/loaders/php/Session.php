<?php

namespace Countersign;

/**
 * One process's report to Countersign, in the events of `formats/events.rs`, and what Countersign
 * asks of that process. The report is unfinished until it ends.
 */
final class Session
{
    private const MAX_MESSAGE_BYTES = 2000;
    private const NESTED = 'COUNTERSIGN_NESTED';

    /** @var bool Whether to run every test, and to exit 0 whether or not they pass. */
    public $keepGoing;
    /** @var array<string, int>|null The only tests to run, each as its file, a tab and its name. */
    private $selection = null;
    /** @var resource */
    private $report;

    public function __construct(string $runner)
    {
        $this->keepGoing = is_file(FOLDER . '/keep_going');
        if (is_file(FOLDER . '/only')) {
            $this->selection = array_flip(file(FOLDER . '/only', FILE_IGNORE_NEW_LINES));
        }
        $this->report = fopen(FOLDER . '/out/' . getmypid() . ".$runner", 'a');
        $this->emit(['event' => 'start']);
        // Libraries build a child's environment from any of these three.
        putenv(self::NESTED . '=1');
        $_ENV[self::NESTED] = $_SERVER[self::NESTED] = '1';
    }

    /** Makes the edits that were kept until now, so that no earlier linter can object to them. */
    public static function writeLateEdits(): void
    {
        if (!is_file(FOLDER . '/late_edits')) {
            return;
        }
        foreach (json_decode(file_get_contents(FOLDER . '/late_edits'), true) as $path => $text) {
            if (substr($path, -4) === '.php') {
                file_put_contents($path, $text);
            }
        }
    }

    public function isNarrow(): bool
    {
        return $this->selection !== null;
    }

    /** Whether the user's wish to stop at the first failure is set aside. */
    public function ignoresFailFast(): bool
    {
        return $this->keepGoing || $this->isNarrow();
    }

    /** @param array{file: string, name: string} $test */
    public function isSelected(array $test): bool
    {
        $function = explode('[', $test['name'])[0];
        return !$this->isNarrow()
            || isset($this->selection["{$test['file']}\t$function"])
            || isset($this->selection["{$test['file']}\t"]);
    }

    /** @param array{file: string, name: string, source?: string, line?: int} $test */
    public function record(array $test, string $outcome, string $message = ''): void
    {
        $plain = preg_replace('/\e\[[0-9;:?]*[A-Za-z]/', '', $message);
        $message = substr(trim($plain), 0, self::MAX_MESSAGE_BYTES);
        $this->emit(['event' => 'test'] + $test + ['outcome' => $outcome, 'message' => $message]);
    }

    public function finish(): void
    {
        $this->emit(['event' => 'end']);
    }

    private function emit(array $event): void
    {
        $line = json_encode($event, JSON_UNESCAPED_SLASHES | JSON_INVALID_UTF8_SUBSTITUTE);
        fwrite($this->report, "$line\n");
    }
}
