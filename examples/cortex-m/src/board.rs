//! Arm's MPS2 board with the AN386 image, as QEMU has it.

use cortex_m::peripheral::{SYST, syst::SystClkSource};
// The logger.
use defmt_semihosting as _;

unsafe extern "C" {
    static _stack_end: u32;
    static _stack_start: u32;
}

/// The most bytes of stack that were ever in use. The rest still has its paint.
pub fn stack_peak() -> usize {
    let top = (&raw const _stack_start).addr();
    let mut words = ((&raw const _stack_end).addr()..top).step_by(size_of::<u32>());
    // SAFETY: the linker script puts these words in RAM, and the search ends below any live frame.
    let is_used = |&word: &usize| unsafe { (word as *const u32).read_volatile() } != cortex_m_rt::STACK_PAINT_VALUE;
    top - words.find(is_used).unwrap_or(top)
}

/// Counts instructions, since under `-icount shift=0` each takes one nanosecond.
pub struct Stopwatch(());

impl Stopwatch {
    /// The timer counts down at 25 MHz, in 24 bits.
    const NANOSECONDS_IN_TICK: u32 = 40;
    const MOST_TICKS: u32 = (1 << 24) - 1;

    pub fn new(mut timer: SYST) -> Self {
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(Self::MOST_TICKS);
        timer.clear_current();
        timer.enable_counter();
        Self(())
    }

    /// What `work` gives, and the instructions that it took.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> (T, u32) {
        let start = SYST::get_current();
        let outcome = work();
        let ticks = start.wrapping_sub(SYST::get_current()) & Self::MOST_TICKS;
        (outcome, ticks * Self::NANOSECONDS_IN_TICK)
    }
}

/// The first serial port, which only receives. The log leaves by semihosting.
pub struct Uart(());

impl Uart {
    const DATA: *const u32 = 0x4000_4000 as _;
    const STATE: *const u32 = 0x4000_4004 as _;
    const CONTROL: *mut u32 = 0x4000_4008 as _;
    /// In both of the last two.
    const RECEIVING: u32 = 2;

    pub fn open() -> Self {
        // SAFETY: the board has these registers.
        unsafe {
            Self::CONTROL.write_volatile(Self::RECEIVING);
            // This tells QEMU that there is room for a byte.
            Self::DATA.read_volatile();
        }
        Self(())
    }

    pub fn read(&mut self) -> u8 {
        // SAFETY: the board has these registers.
        unsafe {
            while Self::STATE.read_volatile() & Self::RECEIVING == 0 {}
            Self::DATA.read_volatile() as u8
        }
    }
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    defmt::println!("fault at {=u32:#x}", frame.pc());
    semihosting::process::exit(1)
}

#[panic_handler]
fn report(_: &core::panic::PanicInfo<'_>) -> ! {
    defmt::println!("panic");
    semihosting::process::exit(1)
}
